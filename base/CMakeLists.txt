sources(files .)
add_library(base STATIC ${files})
target_link_libraries(base PUBLIC PkgConfig::jansson PkgConfig::openssl)

# For the programs that run inside a sandbox, and need only the C library.
list(FILTER files EXCLUDE REGEX "(digest|json|openssl_memory)\\.c$")
add_library(base_plain STATIC ${files})
set_target_properties(base_plain PROPERTIES PLAIN ON EXPORT_COMPILE_COMMANDS OFF)
