# The suites in lit/ and e2e/ need no building; tools/test runs them too.
if(NOT WIN32)
  add_subdirectory(probes)
endif()
add_subdirectory(unit)
if(TILEWRIGHT_COMPILER)
  add_subdirectory(fuzz)
endif()

# The tests build these against an installed tree. Here they are compiled to be linted.
add_library(TilewrightExamples OBJECT
  ${PROJECT_SOURCE_DIR}/docs/examples/run_package.c
  ${PROJECT_SOURCE_DIR}/docs/examples/stream_package.c
  ${PROJECT_SOURCE_DIR}/docs/examples/tune_package.c)
target_link_libraries(TilewrightExamples PRIVATE tilewright-tune)
