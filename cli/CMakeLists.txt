file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(fakecheck ${sources})
target_link_libraries(fakecheck PRIVATE fakecheck_harness fakecheck_expectations fakecheck_reports CLI11::CLI11 ${CMAKE_DL_LIBS})
set_source_files_properties(main.cpp PROPERTIES COMPILE_DEFINITIONS FAKECHECK_VERSION="${PROJECT_VERSION}" COMPILE_OPTIONS -O0)
