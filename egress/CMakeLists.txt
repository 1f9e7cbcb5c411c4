add_executable(init bubblewrap/init.c)
set_target_properties(init PROPERTIES PLAIN ON POSITION_INDEPENDENT_CODE OFF)
target_link_libraries(init PRIVATE base_plain)
target_link_options(init PRIVATE -static -s LINKER:--wrap=getpwuid)

sources(files . bubblewrap image learn lifecycle)
list(FILTER files EXCLUDE REGEX "init\\.c$")
add_executable(egress ${files})
target_link_libraries(egress PRIVATE proxy images PkgConfig::libseccomp)
embed(egress init_program init)
command(egress)

add_subdirectory(runners)
