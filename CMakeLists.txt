cmake_minimum_required(VERSION 3.20)
project(egress-canary VERSION 0.4.0 LANGUAGES C ASM)

option(SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(COVERAGE "Build for scripts/coverage" OFF)
option(UNIT_TESTS "Build the unit tests, which need cmocka" OFF)
option(FUZZ "Build for the fuzz targets, which need clang; implies SANITIZE" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "" FORCE)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

include(GNUInstallDirs)
include(cmake/Embed.cmake)
if(FUZZ)
  set(SANITIZE ON)
  add_compile_options("$<$<NOT:$<BOOL:$<TARGET_PROPERTY:PLAIN>>>:-fsanitize=fuzzer-no-link>")
  add_link_options(-Wno-unused-command-line-argument) # CMake gives static programs -no-pie
endif()
include(cmake/Flags.cmake)

find_package(PkgConfig REQUIRED)
foreach(library jansson libcares libevent_core libmnl libnftnl libnghttp2 libseccomp openssl
    yaml-0.1 zlib)
  pkg_check_modules(${library} QUIET IMPORTED_TARGET ${library})
  if(NOT ${library}_FOUND)
    message(FATAL_ERROR "${library} is missing. Install what the build needs: scripts/setup build")
  endif()
endforeach()

add_subdirectory(base)
add_subdirectory(netpolicy)
add_subdirectory(proxy)
add_subdirectory(egress)
add_subdirectory(images)
add_subdirectory(canary)
add_subdirectory(packaging)

# --help finds the docs from where the program is, so it is right in any prefix.
file(RELATIVE_PATH docs ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_DOCDIR})
set_property(SOURCE base/subcommand.c DIRECTORY base PROPERTY COMPILE_DEFINITIONS DOCS_FROM_PROGRAMS="${docs}")

if(UNIT_TESTS)
  enable_testing()
  add_subdirectory(tests/unit)
  add_subdirectory(tests/bench)
  add_subdirectory(tests/system)
endif()
if(UNIT_TESTS OR FUZZ)
  add_subdirectory(tests/fuzz)
endif()
