# libFuzzer targets, which tools/checks/fuzz builds and runs. Each compiles the sources
# under test again with the sanitizers, and takes the rest from the libraries.

# Every build compiles the harnesses, so that they are linted and cannot rot.
add_library(TilewrightFuzzHarnesses OBJECT FuzzArrays.cpp FuzzOnnx.cpp FuzzPackage.cpp)
target_link_libraries(TilewrightFuzzHarnesses PRIVATE TilewrightArrays TilewrightCompiler)
if(NOT TILEWRIGHT_FUZZERS)
  return()
endif()

function(tilewright_add_fuzzer name)
  add_executable(${name} EXCLUDE_FROM_ALL ${ARGN})
  set(sanitize -fsanitize=fuzzer,address,undefined -fno-sanitize=vptr,function)
  target_compile_options(${name} PRIVATE
    ${sanitize} -fno-sanitize-recover=all -O1 -gline-tables-only)
  target_link_options(${name} PRIVATE ${sanitize})
  set_target_properties(${name} PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
endfunction()

file(GLOB arrays CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/tools/tilewright/Arrays/*.cpp)
tilewright_add_fuzzer(tilewright-fuzz-arrays FuzzArrays.cpp ${arrays})
target_link_libraries(tilewright-fuzz-arrays PRIVATE TilewrightArrays fmt::fmt)

set(runtime ${PROJECT_SOURCE_DIR}/runtime)
file(GLOB reader CONFIGURE_DEPENDS ${runtime}/Package/*.cpp ${runtime}/Check/*.cpp)
tilewright_add_fuzzer(tilewright-fuzz-package FuzzPackage.cpp ${reader}
  ${runtime}/Execution/IndexCheck.cpp ${runtime}/Execution/Selection.cpp)
target_link_libraries(tilewright-fuzz-package PRIVATE TilewrightRuntime)

set(compiler ${PROJECT_SOURCE_DIR}/compiler)
file(GLOB_RECURSE importer CONFIGURE_DEPENDS
  ${compiler}/Import/Builder/*.cpp ${compiler}/Import/Onnx/*.cpp
  ${compiler}/Import/Operators/*.cpp ${compiler}/Formula/*.cpp ${compiler}/Graph/*.cpp)
tilewright_add_fuzzer(tilewright-fuzz-onnx FuzzOnnx.cpp ${importer})
target_precompile_headers(tilewright-fuzz-onnx PRIVATE ${compiler}/Precompiled.h)
target_link_libraries(tilewright-fuzz-onnx PRIVATE TilewrightCompiler)
