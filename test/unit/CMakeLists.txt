# Each folder makes one Catch2 program, bin/tilewright-test-<folder>.

find_package(Catch2 REQUIRED)
find_package(fmt REQUIRED)

add_library(TilewrightCatchMain STATIC CatchMain.cpp)
target_link_libraries(TilewrightCatchMain
  PUBLIC Catch2::Catch2
  PRIVATE TilewrightRuntime)

add_library(TilewrightTestSamples STATIC Samples.cpp)
target_link_libraries(TilewrightTestSamples
  PUBLIC TilewrightCatchMain TilewrightRuntime fmt::fmt)

add_subdirectory(runtime)
add_subdirectory(tuner)
if(TILEWRIGHT_COMPILER)
  add_subdirectory(compiler)
endif()
