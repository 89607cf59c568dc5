add_executable(tilewright-compiler
  Compile.cpp DeviceBinaries.cpp Drafting.cpp Inspect.cpp Main.cpp ModelFlags.cpp TargetFlags.cpp
  Tune.cpp)
set_target_properties(tilewright-compiler PROPERTIES TILEWRIGHT_STATIC_MLIR ON)
target_link_libraries(tilewright-compiler PRIVATE
  TilewrightInputs TilewrightSearch TilewrightTuneFlags)

# The versions of symbols that this file names are those of x86-64.
if(CMAKE_LIBRARY_ARCHITECTURE STREQUAL x86_64-linux-gnu)
  target_sources(tilewright-compiler PRIVATE OlderSystems.cpp)
  target_link_options(tilewright-compiler PRIVATE LINKER:--wrap=hypot,--wrap=arc4random
    LINKER:--wrap=_ZNSt18condition_variable4waitERSt11unique_lockISt5mutexE)
endif()
