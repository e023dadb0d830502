# A project of your own that uses fakecheck: an installed copy, or with -DFAKECHECK_URL=... one that it fetches and builds.
cmake_minimum_required(VERSION 3.25)
project(consumer LANGUAGES CXX)

if(FAKECHECK_URL)
  include(FetchContent)
  FetchContent_Declare(fakecheck GIT_REPOSITORY ${FAKECHECK_URL} GIT_TAG main)
  FetchContent_MakeAvailable(fakecheck)
else()
  find_package(fakecheck REQUIRED)
endif()

add_executable(consumer consumer.cpp)
target_link_libraries(consumer PRIVATE fakecheck::fake fakecheck::harness)
