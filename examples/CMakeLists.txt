add_executable(huge_model huge_model.cpp)
target_link_libraries(huge_model PRIVATE fakecheck::fake)
target_compile_options(huge_model PRIVATE -O0)
add_test(NAME example.huge_model COMMAND huge_model)

add_library(custom_ops SHARED custom_ops.cpp)
target_link_libraries(custom_ops PUBLIC fakecheck::harness)
target_compile_options(custom_ops PRIVATE -O0)

find_package(GTest REQUIRED)
add_executable(custom_ops_test custom_ops_test.cpp)
# Nothing refers to the library's symbols; loading it registers the ops.
target_link_options(custom_ops_test PRIVATE -Wl,--no-as-needed)
target_link_libraries(custom_ops_test PRIVATE custom_ops GTest::gtest_main)
add_test(NAME example.custom_ops COMMAND custom_ops_test)

# The tests build it as a project of its own. Here the linters see it.
add_library(consumer OBJECT consumer/consumer.cpp)
target_link_libraries(consumer PRIVATE fakecheck::harness)
target_compile_options(consumer PRIVATE -O0)
