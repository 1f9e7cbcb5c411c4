# The catalogue is built twice: into the static probe, which makes the attempts, and into the
# command, which plans and describes them.
sources(catalogue probe)
list(FILTER catalogue EXCLUDE REGEX "probe/main\\.c$")

add_executable(probe-program probe/main.c probe/static_libc.c ${catalogue})
list(FILTER catalogue EXCLUDE REGEX "static_libc\\.c$")
set_target_properties(probe-program PROPERTIES PLAIN ON POSITION_INDEPENDENT_CODE OFF
  EXPORT_COMPILE_COMMANDS OFF)
target_link_libraries(probe-program PRIVATE base_plain ${openssl_STATIC_LDFLAGS})
target_link_options(probe-program PRIVATE -static -s
  LINKER:--wrap=dlopen,--wrap=getaddrinfo,--wrap=gethostbyname,--wrap=getpwuid)

sources(files .)
list(FILTER files EXCLUDE REGEX "canary/(main\\.c$|probe/|witness/live/seccomp\\.c$)")
find_package(Threads REQUIRED)
add_library(canary_parts STATIC ${files} ${catalogue})
target_link_libraries(canary_parts PUBLIC audit images PkgConfig::libnghttp2 Threads::Threads)
embed(canary_parts probe_program probe-program)
embed(canary_parts bring_probe targets/live/bring_probe.sh)
embed_filter(canary_parts witness_filter witness/live/seccomp.c)
embed(canary_parts template_html report/templates/report.html)
embed(canary_parts template_css report/templates/report.css)
embed(canary_parts template_markdown report/templates/report.md)
embed(canary_parts template_junit report/templates/report.junit.xml)

add_executable(canary main.c)
target_link_libraries(canary PRIVATE canary_parts)
command(canary)
if(SANITIZE OR COVERAGE)
  target_sources(canary PRIVATE ../tests/instrumented.c)
  target_link_options(canary PRIVATE LINKER:--wrap=confine_self)
endif()
