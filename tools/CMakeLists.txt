# The programs. Only tilewright-compiler and tilewright-opt link LLVM.

find_package(CLI11 REQUIRED)
find_package(fmt REQUIRED)

add_library(TilewrightProgramMain STATIC Console/Outputs.cpp Console/ProgramMain.cpp Console/Table.cpp)
target_link_libraries(TilewrightProgramMain PUBLIC CLI11::CLI11 PRIVATE TilewrightRuntime fmt::fmt)

add_library(TilewrightTuneFlags STATIC
  Console/WrittenDatabase.cpp Console/ProgressDisplay.cpp Console/TuneFlags.cpp)
target_link_libraries(TilewrightTuneFlags
  PUBLIC TilewrightContest
  PRIVATE TilewrightProgramMain fmt::fmt)

add_subdirectory(tilewright)
add_subdirectory(tilewright-worker)
if(TILEWRIGHT_COMPILER)
  add_subdirectory(tilewright-compiler)
  add_subdirectory(tilewright-opt)
endif()
