sources(files .)
list(FILTER files EXCLUDE REGEX "/(main|seccomp)\\.c$")
add_library(proxy STATIC ${files})
target_link_libraries(proxy PUBLIC audit PkgConfig::libcares PkgConfig::libevent_core
  PkgConfig::libnghttp2 PkgConfig::openssl PkgConfig::zlib)
# Later c-ares releases deprecate calls whose replacements Debian 12 lacks.
target_compile_definitions(proxy PRIVATE CARES_NO_DEPRECATED)
embed_filter(proxy proxy_filter seccomp.c)

add_executable(egress-proxy main.c)
target_link_libraries(egress-proxy PRIVATE proxy)
# It has no man page, since egress-proxy(1) is that of `egress proxy`.
set_target_properties(egress-proxy PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
install(TARGETS egress-proxy)
if(SANITIZE OR COVERAGE)
  target_sources(egress-proxy PRIVATE ../tests/instrumented.c)
  target_link_options(egress-proxy PRIVATE LINKER:--wrap=confine_self)
endif()
