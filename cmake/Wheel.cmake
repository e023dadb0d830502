# For pip: builds our fake tensors too if the environment that is being installed into has a torch for them.

if(NOT FAKECHECK_WITH_TORCH)
  return()
endif()
find_package(Python REQUIRED COMPONENTS Interpreter)
# pip hides that environment from a build through these variables. Its torch is wanted, and no other will do.
execute_process(
  COMMAND ${CMAKE_COMMAND} -E env --unset=PYTHONPATH --unset=PYTHONNOUSERSITE ${Python_EXECUTABLE} -c
          "import importlib.metadata as m, importlib.util as u; print(m.version('torch'), u.find_spec('torch').submodule_search_locations[0], sep=';')"
  OUTPUT_VARIABLE torch OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET RESULT_VARIABLE failed)
list(POP_FRONT torch torch_version torch_package)
if(failed OR torch_version VERSION_LESS 2.10)
  message(STATUS "${Python_EXECUTABLE} has no torch 2.10 or later, so fakecheck's own fake tensors are left out")
  set(FAKECHECK_WITH_TORCH OFF)
  return()
endif()
set(TORCH_INCLUDE_DIR ${torch_package}/include CACHE PATH "" FORCE)
set(TORCH_CPU_LIBRARY ${torch_package}/lib/libtorch_cpu.so CACHE FILEPATH "" FORCE)
