# The engine is all that needs no LibTorch.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cpp)
set(torch_sources ${sources})
list(FILTER torch_sources INCLUDE REGEX "^(torch/|conformance)")
list(REMOVE_ITEM sources ${torch_sources})

fakecheck_library(engine SHARED ${sources})
target_link_libraries(fakecheck_engine PUBLIC $<BUILD_INTERFACE:fmt::fmt> $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>
                      PRIVATE rapidcheck Iconv::Iconv ${CMAKE_DL_LIBS})
foreach(folder samples generators opinfo)
  target_sources(fakecheck_engine PRIVATE $<TARGET_OBJECTS:fakecheck_${folder}>)
endforeach()
target_link_options(fakecheck_engine PRIVATE -Wl,-Bsymbolic-functions)

if(FAKECHECK_WITH_TORCH)
  fakecheck_library(harness SHARED ${torch_sources})
  target_link_libraries(fakecheck_harness PUBLIC fakecheck_fake fakecheck_engine)
  target_link_options(fakecheck_harness PRIVATE -Wl,-Bsymbolic-functions)
  set_source_files_properties(conformance.cpp torch/provide.cpp PROPERTIES SKIP_PRECOMPILE_HEADERS ON)
  target_precompile_headers(fakecheck_harness PRIVATE <ATen/core/dispatch/Dispatcher.h> <ATen/core/Tensor.h>)
endif()
