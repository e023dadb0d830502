# What `cmake --install`, the archive and the wheel hold. The command finds its files relative to itself.

include(CMakePackageConfigHelpers)

# The public headers, and what they include. All the others may change in any release.
set(headers)
set(libraries)
set(bundled fmt::fmt)
if(FAKECHECK_WITH_TORCH)
  list(APPEND headers fake/mode.h fake/peak_memory.h fake/refusal.h fake/tensor_meta.h fake/symbolic/shape_env.h
    fake/trace/graph.h fake/trace/make_fx.h fake/trace/propagate.h
    fake/rule.h fake/checks.h fake/dtypes.h fake/elementwise.h fake/results.h fake/shapes.h fake/symbols.h fake/unboxing.h)
  list(APPEND libraries fakecheck_fake fakecheck_fake_core)
endif()
if(FAKECHECK_WITH_TORCH AND FAKECHECK_HARNESS)
  list(APPEND headers harness/conformance.h harness/programs.h opinfo/opinfo.h
    generators/args.h generators/choices.h generators/draw.h generators/from_schema.h generators/generator.h
    generators/reach.h
    samples/dtype.h samples/observation.h samples/sample.h samples/schema.h samples/settings.h samples/value.h)
  list(APPEND libraries fakecheck_harness)
endif()

set(library_path "$ORIGIN" "$ORIGIN/fakecheck")
set(command_path "$ORIGIN/../lib" "$ORIGIN/../lib/fakecheck")
# A wheel's command is told where its environment's torch is.
if(NOT SKBUILD)
  list(APPEND library_path ${TORCH_LIBRARY_DIR})
  list(APPEND command_path ${TORCH_LIBRARY_DIR})
endif()

if(FAKECHECK_HARNESS)
  list(APPEND libraries fakecheck_engine)
  list(APPEND bundled rapidcheck)

  set_target_properties(fakecheck PROPERTIES INSTALL_RPATH "${command_path}")
  install(TARGETS fakecheck RUNTIME DESTINATION bin)
  install(DIRECTORY expectations/lists DESTINATION share/fakecheck/expectations)
  install(DIRECTORY python/fakecheck DESTINATION share/fakecheck/python PATTERN __pycache__ EXCLUDE)
  install(PROGRAMS scripts/fakecheck-nightly DESTINATION $<IF:$<BOOL:${SKBUILD}>,${SKBUILD_SCRIPTS_DIR},bin>)
  install(DIRECTORY docs examples/nightly DESTINATION share/doc/fakecheck)
endif()
if(FAKECHECK_HARNESS AND FAKECHECK_WITH_TORCH)
  set_target_properties(fakecheck_python fakecheck_cuda_hooks PROPERTIES INSTALL_RPATH "${library_path}")
  install(TARGETS fakecheck_python fakecheck_cuda_hooks LIBRARY DESTINATION lib)
endif()
install(FILES README.md LICENSE DESTINATION share/doc/fakecheck)

foreach(header ${headers})
  cmake_path(GET header PARENT_PATH folder)
  install(FILES ${header} DESTINATION include/fakecheck/${folder})
endforeach()
foreach(library ${libraries})
  string(REPLACE fakecheck_ "" name ${library})
  set_target_properties(${library} PROPERTIES EXPORT_NAME ${name} INSTALL_RPATH "${library_path}")
endforeach()
install(TARGETS ${libraries} EXPORT fakecheckTargets LIBRARY DESTINATION lib INCLUDES DESTINATION include/fakecheck)
foreach(library ${bundled})
  get_target_property(type ${library} TYPE)
  if(type STREQUAL SHARED_LIBRARY)
    install(IMPORTED_RUNTIME_ARTIFACTS ${library} LIBRARY DESTINATION lib/fakecheck)
  endif()
endforeach()

set(built_for python)
if(FAKECHECK_WITH_TORCH)
  set(built_for torch${TORCH_MINOR_VERSION})
  configure_file(cmake/fakecheckConfig.cmake.in fakecheckConfig.cmake @ONLY)
  write_basic_package_version_file(fakecheckConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
  install(EXPORT fakecheckTargets NAMESPACE fakecheck:: DESTINATION lib/cmake/fakecheck)
  install(FILES cmake/LibTorch.cmake ${PROJECT_BINARY_DIR}/fakecheckConfig.cmake ${PROJECT_BINARY_DIR}/fakecheckConfigVersion.cmake
          DESTINATION lib/cmake/fakecheck)
endif()

set(CPACK_GENERATOR TGZ)
set(CPACK_PACKAGE_FILE_NAME fakecheck-${PROJECT_VERSION}-${built_for}-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_STRIP_FILES ON)
include(CPack)
