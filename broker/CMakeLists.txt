# Debian 13 has llhttp as a library. Debian 12 has only its C sources, in the package node-llhttp.
pkg_check_modules(LLHTTP IMPORTED_TARGET GLOBAL libllhttp)
if(LLHTTP_FOUND)
  add_library(llhttp ALIAS PkgConfig::LLHTTP)
else()
  find_path(LLHTTP_SOURCES llhttp.c PATH_SUFFIXES share/llhttp REQUIRED)
  find_path(LLHTTP_HEADERS llhttp.h PATH_SUFFIXES share/include/llhttp REQUIRED)
  add_library(llhttp STATIC ${LLHTTP_SOURCES}/llhttp.c ${LLHTTP_SOURCES}/api.c
    ${LLHTTP_SOURCES}/http.c)
  target_include_directories(llhttp SYSTEM PUBLIC ${LLHTTP_HEADERS})
  target_compile_options(llhttp PRIVATE -w)
endif()

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
file(GLOB etcd_sources CONFIGURE_DEPENDS cluster/election/etcd/*.c)
file(GLOB poster_sources CONFIGURE_DEPENDS callbacks/curl/*.c)
file(GLOB host_sources main.c master_lookup.c)
list(REMOVE_ITEM sources ${host_sources} ${etcd_sources} ${poster_sources})
pkg_check_modules(YAML REQUIRED IMPORTED_TARGET yaml-0.1)
pkg_check_modules(NGHTTP2 REQUIRED IMPORTED_TARGET libnghttp2)
pkg_check_modules(CRYPTO REQUIRED IMPORTED_TARGET libcrypto)
add_library(broker STATIC ${sources})
target_link_libraries(broker PUBLIC base proto proto_health proto_secret store PkgConfig::JANSSON
  proto_grpc PkgConfig::NGHTTP2
  PRIVATE PkgConfig::INIH PkgConfig::YAML PkgConfig::CRYPTO llhttp)

# What http/embed.h builds in, by assembly that must stay in its file.
file(GLOB_RECURSE console CONFIGURE_DEPENDS http/console/*)
set_source_files_properties(http/console/pages.c PROPERTIES OBJECT_DEPENDS "${console}"
  COMPILE_OPTIONS -fno-lto)
set_source_files_properties(http/api/reports.c PROPERTIES
  OBJECT_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/http/openapi.yaml COMPILE_OPTIONS -fno-lto)

# What uses libcurl is in libraries apart, so that the simulator does not link it.
pkg_check_modules(CURL REQUIRED IMPORTED_TARGET libcurl>=7.87)
add_library(broker_etcd STATIC ${etcd_sources})
target_link_libraries(broker_etcd PUBLIC base_linux PkgConfig::JANSSON PRIVATE PkgConfig::CURL)
add_library(broker_curl_poster STATIC ${poster_sources})
target_link_libraries(broker_curl_poster PUBLIC broker base_linux PRIVATE PkgConfig::CURL)

pkg_check_modules(SYSTEMD REQUIRED IMPORTED_TARGET libsystemd)
add_executable(duemq ${host_sources})
target_link_libraries(duemq PRIVATE broker broker_etcd broker_curl_poster base_linux store_rocks
  PkgConfig::SYSTEMD)
install(TARGETS duemq)
