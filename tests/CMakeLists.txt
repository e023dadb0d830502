find_package(GTest REQUIRED)
find_package(Python3 REQUIRED COMPONENTS Interpreter)

# fakecheck_test(FOLDER LIBRARY...): a GoogleTest program of the sources in a folder.
function(fakecheck_test folder)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  add_executable(${folder}_test ${sources})
  target_link_libraries(${folder}_test PRIVATE ${ARGN} GTest::gtest_main)
  target_compile_options(${folder}_test PRIVATE -O0)
  add_test(NAME ${folder} COMMAND ${folder}_test WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
endfunction()

fakecheck_test(plain fakecheck_samples fakecheck_expectations fakecheck_reports)
fakecheck_test(fake fakecheck::fake)
fakecheck_test(harness fakecheck::harness rapidcheck)
target_precompile_headers(fake_test PRIVATE <torch/torch.h> <gtest/gtest.h>)

add_test(NAME threads COMMAND fake_test --gtest_filter=Threads.*)
set_tests_properties(threads PROPERTIES LABELS threads)

foreach(name planted days)
  add_library(${name} MODULE planted/${name}.cpp)
  target_link_libraries(${name} PRIVATE fakecheck::harness)
  target_compile_options(${name} PRIVATE -O0)
endforeach()

add_library(foreign MODULE planted/foreign.cpp)
target_link_libraries(foreign PRIVATE fakecheck::torch)
# A Python without the sanitizers' run-time loads it too.
set_target_properties(foreign PROPERTIES COMPILE_OPTIONS -O0 LINK_OPTIONS "")

add_library(toy MODULE backend/toy.cpp)
target_link_libraries(toy PRIVATE fakecheck::torch)
target_compile_options(toy PRIVATE -O0)

add_library(toy_rules MODULE backend/toy_rules.cpp)
target_link_libraries(toy_rules PRIVATE fakecheck::fake)
target_compile_options(toy_rules PRIVATE -O0)

add_subdirectory(fuzz)

# The command that builds an emitted C++ repro with nothing but LibTorch, a word a line.
string(JOIN "\n" compile_repro ${CMAKE_CXX_COMPILER} -std=c++20 repro.cpp -isystem${TORCH_INCLUDE_DIR}
  -isystem${TORCH_INCLUDE_DIR}/torch/csrc/api/include ${TORCH_CPU_LIBRARY} ${TORCH_C10_LIBRARY} -Wl,-rpath,${TORCH_LIBRARY_DIR})
file(GENERATE OUTPUT compile_repro CONTENT "${compile_repro}")

if(FAKECHECK_SANITIZE)
  set(sanitize_flags -fsanitize=${FAKECHECK_SANITIZE})
endif()
set(environment FAKECHECK_BUILD=${PROJECT_BINARY_DIR} FAKECHECK_PYTHON=${Python3_EXECUTABLE} FAKECHECK_SANITIZE_FLAGS=${sanitize_flags})
set_tests_properties(harness PROPERTIES ENVIRONMENT "${environment}")

# fakecheck_python_tests(FOLDER [PROPERTY VALUE]...): a test for each test_*.py in the folder.
function(fakecheck_python_tests folder)
  file(GLOB scripts CONFIGURE_DEPENDS ${folder}/test_*.py)
  foreach(script ${scripts})
    cmake_path(GET script STEM name)
    add_test(NAME ${folder}.${name} COMMAND Python3::Interpreter -B -m unittest ${name} WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}/${folder})
    set_tests_properties(${folder}.${name} PROPERTIES ENVIRONMENT "${environment}" ${ARGN})
  endforeach()
endfunction()

fakecheck_python_tests(cli)
# scripts/test has put pytest on PYTHONPATH.
fakecheck_python_tests(python ENVIRONMENT_MODIFICATION PYTHONPATH=path_list_prepend:${PROJECT_SOURCE_DIR}/python)
