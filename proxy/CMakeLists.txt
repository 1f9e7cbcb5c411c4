sources(files . audit dns http tls)
add_library(proxy STATIC ${files})
target_link_libraries(proxy PUBLIC netpolicy PkgConfig::libcares PkgConfig::libevent_core)
# Later c-ares releases deprecate calls whose replacements Debian 12 lacks.
target_compile_definitions(proxy PRIVATE CARES_NO_DEPRECATED)
