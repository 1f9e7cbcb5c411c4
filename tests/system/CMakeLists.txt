add_library(shim MODULE shim.c)
set_target_properties(shim PROPERTIES PLAIN ON)
target_link_libraries(shim PRIVATE ${CMAKE_DL_LIBS})
