# embed(TARGET SYMBOL FILE): places a file, or the program that a target builds, in TARGET.
# C code declares it with EMBEDDED(SYMBOL). Embedding is why the commands work from any prefix.
function(embed target symbol source)
  if(TARGET ${source})
    add_dependencies(${target} ${source})
    get_target_property(folder ${source} BINARY_DIR)
    set(path "${folder}/${source}")
  else()
    get_filename_component(path "${source}" ABSOLUTE)
  endif()
  set(assembly "${CMAKE_CURRENT_BINARY_DIR}/embed/${symbol}.S")
  configure_file("${PROJECT_SOURCE_DIR}/cmake/embed.S.in" "${assembly}" @ONLY)
  set_source_files_properties("${assembly}" PROPERTIES OBJECT_DEPENDS "${path}")
  target_sources(${target} PRIVATE "${assembly}")
endfunction()

# embed_filter(TARGET SYMBOL SOURCE...): embeds the seccomp filter that a program writes when it is
# given SYMBOL. Compiling it at each start would cost a millisecond, and a library.
function(embed_filter target symbol)
  add_executable(${symbol}_writer ${ARGN})
  set_target_properties(${symbol}_writer PROPERTIES PLAIN ON)
  target_link_libraries(${symbol}_writer PRIVATE base_plain PkgConfig::libseccomp)
  set(output ${CMAKE_CURRENT_BINARY_DIR}/${symbol}.bpf)
  add_custom_command(OUTPUT ${output} COMMAND ${symbol}_writer ${symbol} > ${output}
    DEPENDS ${symbol}_writer)
  embed(${target} ${symbol} ${output})
endfunction()
