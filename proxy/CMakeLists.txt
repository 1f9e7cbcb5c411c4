sources(files . audit confine dial dns http inspect ports tls)
list(FILTER files EXCLUDE REGEX "confine/filter\\.c$")
add_library(proxy STATIC ${files})
target_link_libraries(proxy PUBLIC netpolicy PkgConfig::libcares PkgConfig::libevent_core
  PkgConfig::libnghttp2 PkgConfig::openssl PkgConfig::zlib)
# Later c-ares releases deprecate calls whose replacements Debian 12 lacks.
target_compile_definitions(proxy PRIVATE CARES_NO_DEPRECATED)
embed_filter(proxy proxy_filter confine/filter.c)
