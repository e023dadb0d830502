# The small libraries. Each comes from the system or CMAKE_PREFIX_PATH; or else from conda-forge, if a conda is at hand;
# or else from its source archive, at a pinned version and linked statically.

include(FetchContent)
option(FAKECHECK_FETCH "Fetch the libraries that are missing into the build folder" ON)

set(packages fmt)
if(FAKECHECK_HARNESS)
  list(APPEND packages CLI11 nlohmann_json rapidcheck)
  find_package(Iconv REQUIRED)
endif()

set(least_fmt 9)
set(spec_fmt fmt=12)
set(source_fmt URL https://github.com/fmtlib/fmt/archive/12.1.0.tar.gz
  URL_HASH SHA256=ea7de4299689e12b6dddd392f9896f08fb0777ac7168897a244a6d6085043fea)

set(least_CLI11 2)
set(spec_CLI11 cli11=2)
set(source_CLI11 URL https://github.com/CLIUtils/CLI11/archive/v2.7.2.tar.gz
  URL_HASH SHA256=46eef3101da70852ec7af026e09d485ccee81813331c8c6052d39344443b83da)

set(least_nlohmann_json 3.11)
set(spec_nlohmann_json nlohmann_json=3.12)
set(source_nlohmann_json URL https://github.com/nlohmann/json/archive/v3.12.0.tar.gz
  URL_HASH SHA256=4b92eb0c06d10683f7447ce9406cb97cd4b453be18d7279320f7b2f025c10187)

set(spec_rapidcheck rapidcheck=2023.4.13)
set(source_rapidcheck URL https://github.com/emil-e/rapidcheck/archive/a5724ea5b0b00147109b0605c377f1e54c353ba2.tar.gz
  URL_HASH SHA256=9a754942f99027c66c0aed14a684cd4a36b28ab232d9079473d427d09af57871)

set(conda_prefix ${PROJECT_BINARY_DIR}/dependencies)

macro(fakecheck_find_packages)
  set(missing)
  foreach(package ${packages})
    find_package(${package} ${least_${package}} QUIET HINTS ${conda_prefix})
    if(NOT ${package}_FOUND)
      list(APPEND missing ${package})
    endif()
  endforeach()
endmacro()

function(fakecheck_install_with_conda)
  foreach(package ${ARGN})
    list(APPEND specs ${spec_${package}})
  endforeach()
  message(STATUS "Installing ${specs} into ${conda_prefix}")
  # Without their dependencies, so that the compiler's own C++ library stays the one in use.
  execute_process(COMMAND ${FAKECHECK_CONDA} create --yes --quiet --no-deps --prefix ${conda_prefix} --override-channels
                          --channel conda-forge ${specs})
endfunction()

function(fakecheck_add_from_source package)
  # The folder is added below and not by FetchContent, so that its own targets are neither built nor installed.
  FetchContent_Declare(${package} ${source_${package}} DOWNLOAD_EXTRACT_TIMESTAMP OFF SOURCE_SUBDIR none)
  FetchContent_MakeAvailable(${package})
  string(TOLOWER ${package} lower)
  set(CMAKE_POLICY_VERSION_MINIMUM 3.5)
  set(BUILD_SHARED_LIBS OFF)
  set(CMAKE_CXX_VISIBILITY_PRESET hidden)
  add_subdirectory(${${lower}_SOURCE_DIR} ${${lower}_BINARY_DIR} EXCLUDE_FROM_ALL SYSTEM)
endfunction()

fakecheck_find_packages()
if(missing AND NOT FAKECHECK_FETCH)
  message(FATAL_ERROR "These libraries were not found: ${missing}. Install them, add them to CMAKE_PREFIX_PATH, or turn "
                      "FAKECHECK_FETCH on.")
endif()
if(missing)
  find_program(FAKECHECK_CONDA NAMES micromamba mamba conda NO_CMAKE_SYSTEM_PATH)
  if(FAKECHECK_CONDA)
    fakecheck_install_with_conda(${missing})
    fakecheck_find_packages()
  endif()
endif()
if(missing)
  message(NOTICE "Fetching the sources of ${missing}. Where GitHub can't be reached, install them first. On Debian and "
                 "Ubuntu: apt install libfmt-dev libcli11-dev nlohmann-json3-dev librapidcheck-dev")
endif()
foreach(package ${missing})
  fakecheck_add_from_source(${package})
endforeach()

# Torch's headers include a copy of fmt's, which hides ours from the sources that see them. Our library has the symbols
# of that copy only if both are of one major version.
if(FAKECHECK_WITH_TORCH AND EXISTS ${TORCH_INCLUDE_DIR}/fmt/base.h)
  file(STRINGS ${TORCH_INCLUDE_DIR}/fmt/base.h same_fmt REGEX "define FMT_VERSION ${fmt_VERSION_MAJOR}[0-9][0-9][0-9][0-9]$")
  if(NOT same_fmt)
    set_property(TARGET fakecheck::torch APPEND PROPERTY INTERFACE_COMPILE_DEFINITIONS FMT_HEADER_ONLY)
  endif()
endif()
