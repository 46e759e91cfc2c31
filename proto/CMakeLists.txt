pkg_check_modules(ZSTD REQUIRED IMPORTED_TARGET libzstd)
file(GLOB sources CONFIGURE_DEPENDS model/*.c remoting/*.c filter/*.c)
add_library(proto STATIC ${sources})
target_link_libraries(proto PUBLIC base PRIVATE PkgConfig::DEFLATE PkgConfig::LZ4 PkgConfig::ZSTD)

# Apart, so that libduemq does not link jansson.
file(GLOB sources CONFIGURE_DEPENDS health/*.c)
add_library(proto_health STATIC ${sources})
target_link_libraries(proto_health PUBLIC base PkgConfig::JANSSON)

pkg_check_modules(OPENSSL REQUIRED IMPORTED_TARGET openssl>=3)
file(GLOB sources CONFIGURE_DEPENDS security/*.c)
add_library(proto_secret STATIC ${sources})
target_link_libraries(proto_secret PUBLIC proto PRIVATE PkgConfig::OPENSSL)

# The gRPC messages are generated while configuring, so that clang-tidy needs no build first. The
# copy changes a file only if its text has changed.
pkg_check_modules(PROTOBUF REQUIRED IMPORTED_TARGET libprotobuf-c)
find_program(PROTOC protoc REQUIRED)
set(generated ${CMAKE_CURRENT_BINARY_DIR}/grpc)
file(MAKE_DIRECTORY ${generated}/new)
execute_process(COMMAND ${PROTOC} --c_out=${generated}/new messaging.proto
  WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}/grpc COMMAND_ERROR_IS_FATAL ANY)
foreach(name messaging.pb-c.c messaging.pb-c.h)
  file(COPY_FILE ${generated}/new/${name} ${generated}/${name} ONLY_IF_DIFFERENT)
endforeach()
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS grpc/messaging.proto)
add_library(proto_grpc STATIC ${generated}/messaging.pb-c.c)
target_include_directories(proto_grpc SYSTEM PUBLIC ${generated})
target_compile_options(proto_grpc PRIVATE -w)
target_link_libraries(proto_grpc PUBLIC PkgConfig::PROTOBUF)
