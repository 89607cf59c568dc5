find_package(nlohmann_json REQUIRED)
# libzip's own CMake package also demands its command-line programs.
find_path(LIBZIP_INCLUDE_DIR zip.h REQUIRED)
find_library(LIBZIP_LIBRARY zip REQUIRED)

add_library(TilewrightArrays STATIC
  Arrays/Conversion.cpp
  Arrays/Npy.cpp
  Arrays/NpyHeader.cpp
  Arrays/Npz.cpp)
target_include_directories(TilewrightArrays SYSTEM PRIVATE ${LIBZIP_INCLUDE_DIR})
target_link_libraries(TilewrightArrays
  PUBLIC TilewrightRuntime
  PRIVATE fmt::fmt ${LIBZIP_LIBRARY})

add_library(TilewrightInputs STATIC Inputs.cpp)
target_link_libraries(TilewrightInputs
  PUBLIC TilewrightArrays TilewrightProgramMain
  PRIVATE fmt::fmt)

add_executable(tilewright-command
  Bench.cpp
  Check.cpp
  Database/Commands.cpp
  Database/Csv.cpp
  Database/Flags.cpp
  Database/JsonLines.cpp
  Database/List.cpp
  Database/T4.cpp
  Devices.cpp
  Inspect.cpp
  Json.cpp
  Main.cpp
  Report/Chart.cpp
  Report/Findings.cpp
  Report/Page.cpp
  Run.cpp
  Runner.cpp
  ShapeFlags.cpp
  Supervisor.cpp
  Tune.cpp)
tilewright_precompile(tilewright-command)
set_target_properties(tilewright-command PROPERTIES OUTPUT_NAME tilewright)
target_link_libraries(tilewright-command PRIVATE
  TilewrightInputs TilewrightSpirvTools TilewrightTuneFlags
  fmt::fmt nlohmann_json::nlohmann_json)

if(WIN32)
  target_link_libraries(TilewrightArrays PRIVATE z)
  target_compile_definitions(TilewrightArrays PRIVATE ZIP_STATIC)
  target_sources(tilewright-command PRIVATE ${PROJECT_SOURCE_DIR}/docs/examples/utf8.rc)
endif()

# `tilewright sweep` is in the Python package. The launcher finds it as it does
# in an installed tree.
configure_file(tilewright_sweep.py ${PROJECT_BINARY_DIR}/bin/tilewright-sweep COPYONLY)
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/share/tilewright)
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/python_stub ${PROJECT_BINARY_DIR}/share/tilewright/python
  SYMBOLIC)
