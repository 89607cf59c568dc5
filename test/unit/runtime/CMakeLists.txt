add_executable(tilewright-test-runtime
  ApiClient.c
  ApiTest.cpp
  ArraysTest.cpp
  ComparisonTest.cpp
  DeviceTest.cpp
  EmbeddingTest.cpp
  ExampleTest.cpp
  ExecutionTest.cpp
  FilesTest.cpp
  OpenPackageTest.cpp
  OpenSample.cpp
  OpenSessionTest.cpp
  PackageTest.cpp
  StagesTest.cpp
  SystemTest.cpp
  ThreadPoolTest.cpp
  $<IF:$<PLATFORM_ID:Windows>,WindowsTest.cpp,PosixTest.cpp>)
tilewright_precompile(tilewright-test-runtime)
set_target_properties(tilewright-test-runtime PROPERTIES
  C_STANDARD 99
  C_EXTENSIONS OFF)
set_source_files_properties(ApiClient.c PROPERTIES COMPILE_OPTIONS -Wpedantic)
target_link_libraries(tilewright-test-runtime PRIVATE
  tilewright tilewright-tune TilewrightArrays TilewrightDatabase TilewrightSpirvTools
  TilewrightTestSamples)
add_dependencies(tilewright-test-runtime tilewright-worker)
