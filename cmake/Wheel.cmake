# For pip: builds against the torch of the environment that is being installed into.

find_package(Python REQUIRED COMPONENTS Interpreter)
# pip hides that environment from a build through these variables. Its torch is wanted, and no other will do.
execute_process(
  COMMAND ${CMAKE_COMMAND} -E env --unset=PYTHONPATH --unset=PYTHONNOUSERSITE ${Python_EXECUTABLE} -c
          "import importlib.util; print(importlib.util.find_spec('torch').submodule_search_locations[0])"
  OUTPUT_VARIABLE torch_package OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET RESULT_VARIABLE failed)
if(failed)
  message(FATAL_ERROR "fakecheck is built against the torch of ${Python_EXECUTABLE}, which has none. Install torch first.")
endif()
set(TORCH_INCLUDE_DIR ${torch_package}/include CACHE PATH "" FORCE)
set(TORCH_CPU_LIBRARY ${torch_package}/lib/libtorch_cpu.so CACHE FILEPATH "" FORCE)
