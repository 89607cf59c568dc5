add_library(TilewrightMeasure STATIC
  Binaries.cpp
  Builders.cpp
  Channel.cpp
  ChildProcess.cpp
  Constants.cpp
  DeviceLock.cpp
  ProgramCache.cpp
  Server.cpp
  Shares.cpp
  Testbed.cpp
  Timing.cpp
  WholeModel.cpp
  Worker.cpp)
tilewright_add_schema(TilewrightMeasure Messages.fbs)
tilewright_precompile(TilewrightMeasure)
find_package(Threads REQUIRED)
# The tuning library must not need fmt's shared one. For Windows, fmt is static.
target_link_libraries(TilewrightMeasure
  PUBLIC TilewrightRuntime
  PRIVATE $<IF:$<PLATFORM_ID:Windows>,fmt::fmt,fmt::fmt-header-only> Threads::Threads)
