file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
file(GLOB rocks_sources CONFIGURE_DEPENDS keys/rocks/*.c)
list(REMOVE_ITEM sources ${rocks_sources})
add_library(store STATIC ${sources})
target_link_libraries(store PUBLIC base proto PRIVATE PkgConfig::LZ4 PkgConfig::XXHASH)

# The real key index is a library apart, so that the simulator does not link RocksDB.
pkg_check_modules(ROCKSDB REQUIRED IMPORTED_TARGET rocksdb>=7.8)
add_library(store_rocks STATIC ${rocks_sources})
target_link_libraries(store_rocks PUBLIC store PRIVATE PkgConfig::ROCKSDB)
