find_package(benchmark REQUIRED)

add_executable(bench_ops ops.cpp)
target_link_libraries(bench_ops PRIVATE fakecheck::fake benchmark::benchmark_main)

add_executable(bench_models models.cpp)
target_link_libraries(bench_models PRIVATE fakecheck::harness)
target_compile_options(bench_models PRIVATE -O0)
