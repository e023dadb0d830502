# Finds LibTorch below CMAKE_PREFIX_PATH, and offers it as fakecheck::torch.
#
# TorchConfig.cmake is not used: it demands the development files of LibTorch's own dependencies (protobuf, MKL, the
# CUDA toolkit), none of which a program that only links LibTorch needs.

# The suffixes let the prefix be the archive, a conda environment, or a wheel's torch.utils.cmake_prefix_path.
find_path(TORCH_INCLUDE_DIR ATen/core/Tensor.h PATHS ${FAKECHECK_TORCH_HINT} PATH_SUFFIXES include ../../include)
find_library(TORCH_CPU_LIBRARY torch_cpu PATHS ${FAKECHECK_TORCH_HINT} PATH_SUFFIXES lib ../../lib)
if(NOT TORCH_INCLUDE_DIR OR NOT TORCH_CPU_LIBRARY)
  message(FATAL_ERROR "LibTorch was not found. Add its folder to CMAKE_PREFIX_PATH.")
endif()
cmake_path(GET TORCH_CPU_LIBRARY PARENT_PATH TORCH_LIBRARY_DIR)
find_library(TORCH_C10_LIBRARY c10 PATHS ${TORCH_LIBRARY_DIR} NO_DEFAULT_PATH REQUIRED)
find_library(TORCH_LIBRARY torch PATHS ${TORCH_LIBRARY_DIR} NO_DEFAULT_PATH REQUIRED)

file(STRINGS ${TORCH_INCLUDE_DIR}/torch/headeronly/version.h version_lines REGEX "define TORCH_VERSION_(MAJOR|MINOR|PATCH)")
string(REGEX MATCHALL "[0-9]+" version_parts "${version_lines}")
list(JOIN version_parts . TORCH_FULL_VERSION)
string(REGEX MATCH "^[0-9]+\\.[0-9]+" TORCH_MINOR_VERSION ${TORCH_FULL_VERSION})

if(TARGET fakecheck::torch)
  return()
endif()
add_library(fakecheck::torch INTERFACE IMPORTED GLOBAL)
target_include_directories(fakecheck::torch INTERFACE ${TORCH_INCLUDE_DIR} ${TORCH_INCLUDE_DIR}/torch/csrc/api/include)
# libtorch has no symbols of its own; it is kept because it brings in the GPU libraries of a build that has them.
target_link_libraries(fakecheck::torch INTERFACE
  -Wl,--push-state,--no-as-needed ${TORCH_LIBRARY} -Wl,--pop-state ${TORCH_CPU_LIBRARY} ${TORCH_C10_LIBRARY})
