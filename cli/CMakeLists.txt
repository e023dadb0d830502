# The command links no LibTorch. start/libtorch.cpp loads it, and the harness library, where they are needed.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_executable(fakecheck ${sources})
add_dependencies(fakecheck null_cuda)
if(FAKECHECK_WITH_TORCH)
  add_dependencies(fakecheck fakecheck_harness fakecheck_python)
endif()
target_link_libraries(fakecheck PRIVATE fakecheck_engine fakecheck_expectations fakecheck_reports CLI11::CLI11 ${CMAKE_DL_LIBS})
target_compile_definitions(fakecheck PRIVATE FAKECHECK_VERSION="${PROJECT_VERSION}")

# Two builds of the same sources are alike wherever they were made, and no others are.
set(patterns fake/facts/*.txt null_cuda/functions.txt python/*.py python/*.txt)
foreach(folder cli expectations fake generators harness null_cuda opinfo reports results samples support)
  list(APPEND patterns ${folder}/*.cpp ${folder}/*.h)
endforeach()
list(TRANSFORM patterns PREPEND ${PROJECT_SOURCE_DIR}/)
file(GLOB_RECURSE all_sources CONFIGURE_DEPENDS ${patterns})
list(JOIN all_sources "\n" source_lines)
file(GENERATE OUTPUT sources.txt CONTENT "${source_lines}")
add_custom_command(OUTPUT source_digest.h DEPENDS ${all_sources} ${CMAKE_CURRENT_BINARY_DIR}/sources.txt
  COMMAND ${CMAKE_COMMAND} -DLIST=sources.txt -DOUTPUT=source_digest.h -P ${PROJECT_SOURCE_DIR}/cmake/SourceDigest.cmake)
target_sources(fakecheck PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/source_digest.h)
target_include_directories(fakecheck PRIVATE ${CMAKE_CURRENT_BINARY_DIR})

set_source_files_properties(main.cpp PROPERTIES COMPILE_OPTIONS -O0)
set_source_files_properties(start/places.cpp PROPERTIES COMPILE_DEFINITIONS FAKECHECK_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
set_source_files_properties(start/libtorch.cpp PROPERTIES COMPILE_DEFINITIONS FAKECHECK_TORCH_VERSION="${TORCH_FULL_VERSION}")
if(EXISTS ${TORCH_LIBRARY_DIR}/libtorch_cuda.so)
  set_source_files_properties(start/main.cpp PROPERTIES COMPILE_DEFINITIONS FAKECHECK_CUDA_BUILD)
endif()

# This is at::print, which start/libtorch.cpp replaces.
target_link_options(fakecheck PRIVATE -Wl,--export-dynamic-symbol=_ZN2at5printERSoRKNS_6TensorEl)
set_target_properties(fakecheck PROPERTIES BUILD_RPATH "${CMAKE_LIBRARY_OUTPUT_DIRECTORY};${TORCH_LIBRARY_DIR}")
# An old-style RPATH holds for dlopen wherever it is called from, as under a sanitizer.
if(FAKECHECK_SANITIZE)
  target_link_options(fakecheck PRIVATE -Wl,--disable-new-dtags)
endif()
