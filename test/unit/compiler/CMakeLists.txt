add_executable(tilewright-test-compiler
  CodeAllowanceTest.cpp CostModelTest.cpp ExamplesTest.cpp ExtentTest.cpp IndexTest.cpp
  KeyTest.cpp ModelSketch.cpp
  RandomModels.cpp RandomSchedules.cpp ScheduleTest.cpp SearchTest.cpp StrategyTest.cpp)
target_link_libraries(tilewright-test-compiler
  PRIVATE TilewrightCatchMain TilewrightSearch)
add_dependencies(tilewright-test-compiler tilewright-worker)

find_library(OCLGRIND_DRIVER oclgrind-rt-icd PATHS /usr/lib PATH_SUFFIXES oclgrind)
target_compile_definitions(tilewright-test-compiler
  PRIVATE OCLGRIND_DRIVER="${OCLGRIND_DRIVER}")
