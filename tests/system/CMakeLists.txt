add_library(shim MODULE shim.c)
set_target_properties(shim PROPERTIES PLAIN ON)
target_link_libraries(shim PRIVATE ${CMAKE_DL_LIBS})

add_executable(distance distance.c)
set_target_properties(distance PROPERTIES PLAIN ON RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
