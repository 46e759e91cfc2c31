file(GLOB sources CONFIGURE_DEPENDS engine/*.c workloads/*.c checkers/*.c faults/*.c)
file(GLOB scenarios CONFIGURE_DEPENDS scenarios/*.c)
add_library(simulator STATIC ${sources})
target_link_libraries(simulator PUBLIC sim_fakes broker PkgConfig::JANSSON PkgConfig::CRITERION)

add_executable(sim_tests ${scenarios})
target_link_libraries(sim_tests PRIVATE simulator)
add_criterion_test(sim_tests)

add_executable(simulate simulate/main.c)
target_link_libraries(simulate PRIVATE simulator)
add_test(NAME sim_seeds COMMAND simulate 10 159)
add_test(NAME sim_long_seeds COMMAND simulate 0 9)
add_test(NAME sim_more_seeds COMMAND simulate 160 300)
set_tests_properties(sim_long_seeds sim_more_seeds PROPERTIES LABELS slow)

add_test(NAME sim_safeguard_quotes COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/safeguards --check)
