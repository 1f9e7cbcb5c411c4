# Every build with tests has these, so that they are linted. Only one with FUZZ can link them.
add_library(fuzz_parts OBJECT EXCLUDE_FROM_ALL fuzz.c)
add_custom_target(fuzz)
file(GLOB files CONFIGURE_DEPENDS fuzz_*.c)
foreach(file ${files})
  get_filename_component(name ${file} NAME_WE)
  add_executable(${name} EXCLUDE_FROM_ALL ${file})
  if(name MATCHES "^fuzz_(live|open_proxy|probe|report|witness)$")
    target_link_libraries(${name} PRIVATE fuzz_parts canary_parts)
  else()
    target_link_libraries(${name} PRIVATE fuzz_parts proxy)
  endif()
  target_link_options(${name} PRIVATE -fsanitize=fuzzer)
  add_dependencies(fuzz ${name})
endforeach()

target_compile_definitions(fuzz_names PRIVATE CARES_NO_DEPRECATED)
target_sources(fuzz_http2 PRIVATE emitted.c)
target_link_options(fuzz_http2 PRIVATE LINKER:--wrap=dial_start,--wrap=dial_cancel)

# The command `egress` is not a library.
set(egress ${PROJECT_SOURCE_DIR}/egress)
add_library(fuzz_egress STATIC EXCLUDE_FROM_ALL
  ${egress}/approval/prompt.c ${egress}/approval/save.c
  ${egress}/learn/draft.c ${egress}/learn/requirements.c
  ${egress}/run/watcher/git_config.c)
set_target_properties(fuzz_egress PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
target_link_libraries(fuzz_egress PUBLIC proxy)
target_link_libraries(fuzz_approval PRIVATE fuzz_egress)
target_link_libraries(fuzz_log PRIVATE fuzz_egress)
target_link_libraries(fuzz_git PRIVATE fuzz_egress)
