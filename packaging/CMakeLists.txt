# What is installed beside the programs: man pages, completion, the docs and a unit.
get_property(programs GLOBAL PROPERTY INSTALLED_PROGRAMS)
list(TRANSFORM programs PREPEND ${PROJECT_BINARY_DIR}/bin/ OUTPUT_VARIABLE paths)
file(GLOB inputs CONFIGURE_DEPENDS generate *.awk man/* completion/* ../docs/*.md)
set(made ${CMAKE_CURRENT_BINARY_DIR}/generated)
if(CMAKE_CROSSCOMPILING AND NOT CMAKE_CROSSCOMPILING_EMULATOR)
  message(FATAL_ERROR "The build runs what it compiles. Set CMAKE_CROSSCOMPILING_EMULATOR: see docs/install.md")
endif()
add_custom_command(OUTPUT ${made}/made
  COMMAND ${CMAKE_COMMAND} -E env "EMULATOR=${CMAKE_CROSSCOMPILING_EMULATOR}"
    ${CMAKE_CURRENT_SOURCE_DIR}/generate ${made} ${PROJECT_VERSION} ${CMAKE_INSTALL_DOCDIR} ${paths}
  DEPENDS ${programs} ${inputs}
  VERBATIM)
add_custom_target(manual ALL DEPENDS ${made}/made)

install(DIRECTORY ${made}/man/ TYPE MAN)
install(DIRECTORY ${made}/bash/ DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
install(DIRECTORY ${made}/zsh/ DESTINATION ${CMAKE_INSTALL_DATADIR}/zsh/site-functions)

# They keep their places in the tree, so that the links between them work.
install(FILES ../README.md ../SECURITY.md TYPE DOC)
install(FILES ../CHANGELOG.md TYPE DOC RENAME changelog)
install(DIRECTORY ../docs TYPE DOC)
install(DIRECTORY ../ci TYPE DOC REGEX "/ci/(gate|(runners|credentials)/[^./]+)$"
  PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)

file(GLOB schemas CONFIGURE_DEPENDS ../docs/*.schema.json)
install(FILES ${schemas} apparmor.profile DESTINATION ${CMAKE_INSTALL_DATADIR}/${PROJECT_NAME})
install(FILES canary-witness.service DESTINATION lib/systemd/system)

add_subdirectory(deb)
