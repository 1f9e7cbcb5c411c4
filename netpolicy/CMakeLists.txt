sources(files . kernel)
add_library(netpolicy STATIC ${files})
target_link_libraries(netpolicy PUBLIC base PkgConfig::libmnl PkgConfig::libnftnl PkgConfig::yaml-0.1)
