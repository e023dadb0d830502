add_executable(huge_model huge_model.cpp)
target_link_libraries(huge_model PRIVATE fakecheck::fake)
target_compile_options(huge_model PRIVATE -O0)
add_test(NAME example.huge_model COMMAND huge_model)
