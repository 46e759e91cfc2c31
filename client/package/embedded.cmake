# What FetchContent and add_subdirectory get: libduemq alone, as duemq::client. It needs none of the
# broker's libraries, and takes no target name or flag that the application might want.
find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
pkg_check_modules(DUEMQ_NEEDS REQUIRED IMPORTED_TARGET libdeflate liblz4 libzstd openssl)

file(GLOB_RECURSE sources base/*.c proto/*.c client/lib/*.c)
list(FILTER sources EXCLUDE REGEX "/(base/linux|proto/health)/[^/]*$")

add_library(duemq_client SHARED ${sources})
target_compile_definitions(duemq_client PRIVATE _GNU_SOURCE DUEMQ_VERSION="${PROJECT_VERSION}")
target_include_directories(duemq_client PRIVATE . INTERFACE client/include)
target_link_libraries(duemq_client PRIVATE PkgConfig::DUEMQ_NEEDS Threads::Threads)
target_link_options(duemq_client PRIVATE
  LINKER:--no-undefined LINKER:--version-script=${CMAKE_CURRENT_LIST_DIR}/duemq.map)
set_target_properties(duemq_client PROPERTIES
  OUTPUT_NAME duemq SOVERSION 1 C_STANDARD 11 C_EXTENSIONS ON C_VISIBILITY_PRESET hidden)
add_library(duemq::client ALIAS duemq_client)
