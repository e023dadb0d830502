fakecheck_library(opinfo OBJECT)
target_link_libraries(fakecheck_opinfo PUBLIC fakecheck_generators)
target_precompile_headers(fakecheck_opinfo PRIVATE <algorithm> <complex> <functional> <map> <memory> <optional> <string>
                          <variant> <vector>)
