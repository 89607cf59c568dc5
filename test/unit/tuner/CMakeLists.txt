add_executable(tilewright-test-tuner
  ChannelTest.cpp
  DatabaseTest.cpp
  MergeTest.cpp
  SharesTest.cpp
  TimingTest.cpp
  TurnsTest.cpp
  WorkerTest.cpp)
target_link_libraries(tilewright-test-tuner PRIVATE
  TilewrightContest TilewrightTestSamples)
add_dependencies(tilewright-test-tuner tilewright-worker)
