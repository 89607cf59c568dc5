add_library(TilewrightMeasure STATIC
  Binaries.cpp
  Builders.cpp
  Channel.cpp
  ChildProcess.cpp
  ConstantCopies.cpp
  DeviceLock.cpp
  ProgramCache.cpp
  Server.cpp
  Shares.cpp
  Testbed.cpp
  Timing.cpp
  Worker.cpp)
tilewright_add_schema(TilewrightMeasure Messages.fbs)
find_package(Threads REQUIRED)
target_link_libraries(TilewrightMeasure
  PUBLIC TilewrightRuntime
  PRIVATE fmt::fmt-header-only Threads::Threads)
