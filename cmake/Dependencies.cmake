# Finds the small libraries. Those that are missing come from conda-forge, into the build folder, if a conda is at hand.

option(FAKECHECK_FETCH "Install missing libraries into the build folder with micromamba, mamba or conda" ON)

set(packages fmt)
if(FAKECHECK_HARNESS)
  list(APPEND packages CLI11 nlohmann_json rapidcheck)
  find_package(Iconv REQUIRED)
endif()
set(spec_fmt fmt=12)
set(spec_CLI11 cli11=2)
set(spec_nlohmann_json nlohmann_json=3.12)
set(spec_rapidcheck rapidcheck=2023.4.13)
set(least_fmt 10)
set(least_nlohmann_json 3.11)

set(fetched ${PROJECT_BINARY_DIR}/dependencies)
set(missing)
foreach(package ${packages})
  find_package(${package} ${least_${package}} QUIET HINTS ${fetched})
  if(NOT ${package}_FOUND)
    list(APPEND missing ${spec_${package}})
  endif()
endforeach()

if(missing)
  find_program(FAKECHECK_CONDA NAMES micromamba mamba conda)
  if(NOT FAKECHECK_FETCH OR NOT FAKECHECK_CONDA)
    message(FATAL_ERROR "These libraries were not found: ${missing}. Add them to CMAKE_PREFIX_PATH, or put "
                        "micromamba, mamba or conda on PATH, and the build installs them into its own folder.")
  endif()
  message(STATUS "Installing ${missing} into ${fetched}")
  # Without their dependencies, so that the compiler's own C++ library stays the one in use.
  execute_process(COMMAND ${FAKECHECK_CONDA} create --yes --quiet --no-deps --prefix ${fetched} --override-channels
                          --channel conda-forge ${missing} COMMAND_ERROR_IS_FATAL ANY)
  foreach(package ${packages})
    find_package(${package} ${least_${package}} REQUIRED HINTS ${fetched})
  endforeach()
endif()
