file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/fake/(interpose|python)/[^/]*$")
add_library(fakecheck_fake_objects OBJECT ${sources})
target_include_directories(fakecheck_fake_objects PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(fakecheck_fake_objects PRIVATE fakecheck::torch fmt::fmt)
target_precompile_headers(fakecheck_fake_objects PRIVATE <ATen/core/Tensor.h> <ATen/core/ivalue.h>)
target_compile_definitions(fakecheck_fake_objects PRIVATE FAKECHECK_CHECK_FORMATS)
set_source_files_properties(libtorch/compat.cpp PROPERTIES COMPILE_DEFINITIONS FAKECHECK_TORCH_VERSION="${TORCH_MINOR_VERSION}")

# A process has one of the two. `fake` also replaces two symbols of LibTorch, so that fake tensors print and refuse to be
# saved.
foreach(name fake fake_core)
  add_library(fakecheck_${name} SHARED $<TARGET_OBJECTS:fakecheck_fake_objects>)
  add_library(fakecheck::${name} ALIAS fakecheck_${name})
  target_include_directories(fakecheck_${name} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}>)
  target_compile_features(fakecheck_${name} PUBLIC cxx_std_20)
  target_link_libraries(fakecheck_${name} PUBLIC fakecheck::torch PRIVATE fmt::fmt ${CMAKE_DL_LIBS})
  target_link_options(fakecheck_${name} PRIVATE -Wl,-Bsymbolic-functions)
endforeach()
target_sources(fakecheck_fake PRIVATE interpose/print.cpp interpose/saving.cpp)

add_library(fakecheck_python MODULE python/bridge.cpp)
target_link_libraries(fakecheck_python PRIVATE fakecheck_fake_core)
add_library(fakecheck_cuda_hooks MODULE libtorch/cuda_hooks.cpp)
target_include_directories(fakecheck_cuda_hooks PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(fakecheck_cuda_hooks PRIVATE fakecheck::torch ${CMAKE_DL_LIBS})
add_dependencies(fakecheck_python fakecheck_cuda_hooks)

# nearest_table(DEVICE RESULT): the version whose kernel facts count. It is this version of torch, or else the newest
# before it that has a table, or else the oldest.
function(nearest_table device result)
  file(GLOB tables CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/facts facts/torch-*/${device}.txt)
  list(TRANSFORM tables REPLACE "torch-(.*)/.*" "\\1")
  list(SORT tables COMPARE NATURAL)
  list(GET tables 0 chosen)
  foreach(version ${tables})
    if(version VERSION_LESS_EQUAL TORCH_MINOR_VERSION)
      set(chosen ${version})
    endif()
  endforeach()
  set(${result} ${chosen} PARENT_SCOPE)
endfunction()

nearest_table(cpu cpu_version)
nearest_table(cuda cuda_version)
set(cpu ${CMAKE_CURRENT_SOURCE_DIR}/facts/torch-${cpu_version}/cpu.txt)
set(cuda ${CMAKE_CURRENT_SOURCE_DIR}/facts/torch-${cuda_version}/cuda.txt)
set(errors ${PROJECT_SOURCE_DIR}/python/fakecheck/error_texts.txt)
set(embed ${PROJECT_SOURCE_DIR}/cmake/EmbedTexts.cmake)
add_custom_command(OUTPUT texts.cpp DEPENDS ${cpu} ${cuda} ${errors} ${embed}
  COMMAND ${CMAKE_COMMAND} -DCPU=${cpu} -DCUDA=${cuda} -DERRORS=${errors} -DCPU_VERSION=${cpu_version}
          -DCUDA_VERSION=${cuda_version} -DOUTPUT=texts.cpp -P ${embed})
target_sources(fakecheck_fake_objects PRIVATE texts.cpp)
set_source_files_properties(${CMAKE_CURRENT_BINARY_DIR}/texts.cpp PROPERTIES SKIP_PRECOMPILE_HEADERS ON)
