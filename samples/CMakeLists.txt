fakecheck_library(samples OBJECT)
target_link_libraries(fakecheck_samples PUBLIC fmt::fmt nlohmann_json::nlohmann_json PRIVATE Iconv::Iconv)
