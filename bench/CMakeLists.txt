# All but main is a library, for the tests.
file(GLOB sources CONFIGURE_DEPENDS duebench/*.c duebench/grpc/*.c duebench/workloads/*.c)
list(FILTER sources EXCLUDE REGEX "/main\\.c$")
pkg_check_modules(NGHTTP2 REQUIRED IMPORTED_TARGET libnghttp2)
add_library(bench STATIC ${sources})
target_link_libraries(bench PUBLIC proto proto_secret
  PRIVATE base_linux PkgConfig::JANSSON PkgConfig::NGHTTP2)

if(DUEMQ_BASELINES)
  pkg_check_modules(DATABASES REQUIRED IMPORTED_TARGET libpq>=14 hiredis)
  target_sources(bench PRIVATE duebench/baselines/postgres.c duebench/baselines/redis.c)
  target_compile_definitions(bench PRIVATE DUEMQ_BASELINES)
  target_link_libraries(bench PRIVATE PkgConfig::DATABASES)
endif()

add_executable(duebench duebench/main.c)
target_link_libraries(duebench PRIVATE bench)
install(TARGETS duebench)

foreach(name batches failures)
  add_executable(${name} client/${name}.c)
  target_link_libraries(${name} PRIVATE bench duemq::client)
endforeach()
