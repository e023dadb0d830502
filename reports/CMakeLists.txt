fakecheck_library(reports OBJECT)
target_link_libraries(fakecheck_reports PUBLIC fakecheck_samples)

foreach(type html css js)
  file(READ page/page.${type} page_${type})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS page/page.${type})
endforeach()
configure_file(page/page_files.h.in page_files.h @ONLY)
target_include_directories(fakecheck_reports PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
