find_package(Protobuf REQUIRED)
# Only ONNX's schema is used, not its checker or its shape inference.
find_library(ONNX_PROTO_LIBRARY onnx_proto REQUIRED)

tilewright_tablegen(TilewrightPassesIncGen Passes.td Passes.h.inc -gen-pass-decls)

# The built-in profiles become a list of string literals.
file(GLOB profiles CONFIGURE_DEPENDS Target/Profiles/*.json)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${profiles})
foreach(profile ${profiles})
  file(READ ${profile} text)
  string(APPEND literals "R\"json(${text})json\",\n")
endforeach()
file(CONFIGURE OUTPUT Target/Profiles.inc CONTENT "@literals@" @ONLY)

add_library(TilewrightOnnxFields OBJECT Import/Onnx/NewerFields.proto)
protobuf_generate(TARGET TilewrightOnnxFields)
target_include_directories(TilewrightOnnxFields PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_compile_options(TilewrightOnnxFields PRIVATE -w)
target_link_libraries(TilewrightOnnxFields PRIVATE protobuf::libprotobuf)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_library(TilewrightCompiler STATIC ${sources})
add_dependencies(TilewrightCompiler TilewrightPassesIncGen TilewrightOnnxFields)
target_compile_definitions(TilewrightCompiler PUBLIC ONNX_NAMESPACE=onnx ONNX_ML=1)
target_precompile_headers(TilewrightCompiler PRIVATE Precompiled.h)
target_link_libraries(TilewrightCompiler
  PUBLIC TilewrightDialect TilewrightRuntime
  PRIVATE TilewrightOnnxFields ${ONNX_PROTO_LIBRARY} protobuf::libprotobuf TilewrightSpirvTools)
