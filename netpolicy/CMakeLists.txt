sources(files .)
add_library(netpolicy STATIC ${files})
find_library(unistring unistring REQUIRED) # it has no file for pkg-config
target_link_libraries(netpolicy PUBLIC base PkgConfig::libidn2 PkgConfig::libmnl PkgConfig::libnftnl
  PkgConfig::libpsl PkgConfig::yaml-0.1 ${unistring})

embed(netpolicy known_hosts_yaml lint/known_hosts.yaml)
embed(netpolicy admin_apis_yaml presets/admin_apis.yaml)

# The presets are embedded as one YAML map, from each file's name to its text.
file(GLOB presets CONFIGURE_DEPENDS presets/*.yaml)
list(FILTER presets EXCLUDE REGEX "/admin_apis\\.yaml$")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${presets})
foreach(preset ${presets})
  get_filename_component(name ${preset} NAME_WE)
  file(READ ${preset} text)
  string(REPLACE "\n" "\n  " text "${text}")
  string(APPEND joined "${name}: |\n  ${text}\n")
endforeach()
file(CONFIGURE OUTPUT presets.yaml CONTENT "${joined}" @ONLY)
embed(netpolicy presets_yaml ${CMAKE_CURRENT_BINARY_DIR}/presets.yaml)
