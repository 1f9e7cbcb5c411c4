sources(files . audit dial dns http inspect ports tls)
add_library(proxy STATIC ${files})
target_link_libraries(proxy PUBLIC netpolicy PkgConfig::libcares PkgConfig::libevent_core
  PkgConfig::libnghttp2 PkgConfig::openssl PkgConfig::zlib)
# Later c-ares releases deprecate calls whose replacements Debian 12 lacks.
target_compile_definitions(proxy PRIVATE CARES_NO_DEPRECATED)
