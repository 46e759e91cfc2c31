pkg_check_modules(ZSTD REQUIRED IMPORTED_TARGET libzstd)
set(libraries PkgConfig::DEFLATE PkgConfig::LZ4 PkgConfig::ZSTD Threads::Threads)

# The library with its insides showing, for duectl and the tests.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS lib/*.c)
add_library(client OBJECT ${sources})
target_link_libraries(client PUBLIC base proto proto_secret ${libraries})

set(exports ${CMAKE_CURRENT_SOURCE_DIR}/package/duemq.map)
add_library(client_shared SHARED)
target_link_libraries(client_shared PRIVATE client)
target_link_options(client_shared PRIVATE LINKER:--version-script=${exports})
target_include_directories(client_shared INTERFACE $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
set_target_properties(client_shared PROPERTIES
  OUTPUT_NAME duemq EXPORT_NAME client SOVERSION 1 VERSION 1.${PROJECT_VERSION_MINOR}.${PROJECT_VERSION_PATCH}
  LINK_DEPENDS ${exports})
add_library(duemq::client ALIAS client_shared)

# The archive holds one object, in which only due_* is global: an application may have its own
# buffer_grow or error_set.
add_custom_command(OUTPUT duemq.o
  COMMAND ${CMAKE_LINKER} -r -o duemq.o $<TARGET_OBJECTS:client>
    $<TARGET_FILE:proto_secret> $<TARGET_FILE:proto> $<TARGET_FILE:base>
  COMMAND ${CMAKE_OBJCOPY} --localize-hidden -R .gnu.lto_* -R .gnu.debuglto_* duemq.o
  DEPENDS client $<TARGET_OBJECTS:client> proto_secret proto base
  COMMAND_EXPAND_LISTS VERBATIM)
add_library(client_static STATIC duemq.o)
set_target_properties(client_static PROPERTIES OUTPUT_NAME duemq LINKER_LANGUAGE C)

find_library(CSV_LIBRARY csv REQUIRED)
file(GLOB_RECURSE sources CONFIGURE_DEPENDS duectl/*.c)
list(FILTER sources EXCLUDE REGEX /main.c$)
add_library(duectl_commands STATIC ${sources})
target_link_libraries(duectl_commands PUBLIC client base_linux proto_health store PkgConfig::JANSSON
  PkgConfig::XXHASH ${CSV_LIBRARY})
add_executable(duectl duectl/main.c)
target_link_libraries(duectl PRIVATE duectl_commands)

file(GLOB sources CONFIGURE_DEPENDS examples/*.c)
foreach(source ${sources})
  get_filename_component(name ${source} NAME_WE)
  add_executable(example_${name} ${source})
  target_link_libraries(example_${name} PRIVATE duemq::client)
  set_target_properties(example_${name} PROPERTIES
    OUTPUT_NAME ${name} RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/examples)
endforeach()

# Both package files find everything from where they stand, so an installed tree can be moved.
include(CMakePackageConfigHelpers)
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/duemq)
file(RELATIVE_PATH lib_to_include ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(package/duemq.pc.in duemq.pc @ONLY)
write_basic_package_version_file(duemqConfigVersion.cmake COMPATIBILITY SameMajorVersion)

install(TARGETS duectl client_static)
install(TARGETS client_shared EXPORT duemq INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(FILES include/duemq.h TYPE INCLUDE)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/duemq.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
install(EXPORT duemq NAMESPACE duemq:: FILE duemqConfig.cmake DESTINATION ${package_folder})
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/duemqConfigVersion.cmake DESTINATION ${package_folder})
