add_executable(tilewright-test-tuner
  ChannelTest.cpp
  DatabaseTest.cpp
  MergeTest.cpp
  SharesTest.cpp
  TimingTest.cpp
  WorkerTest.cpp)
target_link_libraries(tilewright-test-tuner PRIVATE
  TilewrightDatabase TilewrightMeasure TilewrightTestSamples)
add_dependencies(tilewright-test-tuner tilewright-worker)
