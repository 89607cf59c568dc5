add_executable(tilewright-compiler
  Compile.cpp DeviceBinaries.cpp Drafting.cpp Main.cpp ModelFlags.cpp TargetFlags.cpp Tune.cpp)
target_link_libraries(tilewright-compiler PRIVATE
  TilewrightInputs TilewrightSearch TilewrightTuneFlags)
