include_directories(${PROJECT_SOURCE_DIR})
add_compile_definitions(_GNU_SOURCE PROJECT_VERSION="${PROJECT_VERSION}")
# Later OpenSSL releases deprecate calls whose replacements Debian 12 lacks.
add_compile_definitions(OPENSSL_API_COMPAT=30000)

set(c_flags
  -Wall -Wextra -Werror -Wconversion -Wshadow -Wformat=2 -Wvla -Wstrict-prototypes
  -Wmissing-prototypes -Wundef -fstack-protector-strong -fstack-clash-protection
  -fno-plt -ffunction-sections -fdata-sections -ffile-prefix-map=${PROJECT_SOURCE_DIR}/=)
add_compile_options("$<$<COMPILE_LANGUAGE:C>:${c_flags}>")
add_link_options(LINKER:-z,relro,-z,now,--as-needed,--gc-sections)

# The probe and init run where no sanitizer's library is to be had, and set the property PLAIN.
set(plain "$<BOOL:$<TARGET_PROPERTY:PLAIN>>")
if(SANITIZE)
  set(sanitizers -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_compile_options("$<$<NOT:${plain}>:${sanitizers}>")
  add_link_options("$<$<NOT:${plain}>:${sanitizers}>")
elseif(NOT CMAKE_BUILD_TYPE STREQUAL "Debug")
  add_compile_options(-U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2)
endif()

if(COVERAGE)
  add_library(coverage_exit OBJECT tests/coverage_exit.c)
  add_compile_options("$<$<NOT:${plain}>:--coverage>")
  add_link_options("$<$<NOT:${plain}>:--coverage;LINKER:--wrap=_exit>")
  link_libraries("$<$<NOT:${plain}>:$<TARGET_OBJECTS:coverage_exit>>")
endif()

include(CheckPIESupported)
check_pie_supported()

# sources(VARIABLE FOLDER...): every C file in and below the folders, so that adding one touches no
# list.
function(sources variable)
  list(TRANSFORM ARGN APPEND "/*.c" OUTPUT_VARIABLE patterns)
  file(GLOB_RECURSE found CONFIGURE_DEPENDS ${patterns})
  list(TRANSFORM found REPLACE "/\\./" "/")
  set(${variable} ${found} PARENT_SCOPE)
endfunction()

# command(TARGET): a program for users. The commands sit side by side, in the build as when installed.
function(command target)
  set_target_properties(${target} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
  install(TARGETS ${target})
  set_property(GLOBAL APPEND PROPERTY INSTALLED_PROGRAMS ${target})
endfunction()
