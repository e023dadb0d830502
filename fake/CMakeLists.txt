fakecheck_library(fake SHARED)
target_link_libraries(fakecheck_fake PUBLIC fakecheck::torch PRIVATE fmt::fmt ${CMAKE_DL_LIBS})
target_precompile_headers(fakecheck_fake PRIVATE <ATen/core/Tensor.h> <ATen/core/ivalue.h>)
target_link_options(fakecheck_fake PRIVATE -Wl,-Bsymbolic-functions)
