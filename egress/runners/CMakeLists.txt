# Programs that other runners call. They drive `egress` through its public commands.
set(programs canary-cni guard hook runtime)
sources(files .)
list(JOIN programs "|" pattern)
list(FILTER files EXCLUDE REGEX "/(${pattern})\\.c$")
add_library(runners STATIC ${files} ../sandbox/state_folder.c ../sandbox/trust.c ../sandbox/java.c
  ../sandbox/credentials/program.c)
target_link_libraries(runners PUBLIC images netpolicy)

foreach(program ${programs})
  add_executable(egress-${program} ${program}.c)
  target_link_libraries(egress-${program} PRIVATE runners)
  command(egress-${program})
endforeach()
