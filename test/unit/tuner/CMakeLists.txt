add_executable(tilewright-test-tuner
  ArbitrationTest.cpp ChannelTest.cpp
  ConfirmationTest.cpp
  DatabaseTest.cpp
  MergeTest.cpp
  SharesTest.cpp
  TimingTest.cpp
  TurnsTest.cpp
  WorkerTest.cpp)
tilewright_precompile(tilewright-test-tuner)
target_link_libraries(tilewright-test-tuner PRIVATE
  TilewrightContest TilewrightTestSamples)
add_dependencies(tilewright-test-tuner tilewright-worker)
# Wine knows nothing of a fault in a thread of Linux's driver, only that the process is gone.
target_compile_definitions(tilewright-test-tuner PRIVATE
  "TILEWRIGHT_DEATH=\"$<IF:$<PLATFORM_ID:Windows>,the worker ,the worker died of signal>\"")
