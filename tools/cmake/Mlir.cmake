# Finds MLIR 22, and defines how a target that uses it is set up.

if(NOT MLIR_DIR)
  find_program(LLVM_CONFIG llvm-config-22)
  if(NOT LLVM_CONFIG)
    message(FATAL_ERROR "llvm-config-22 was not found. Run tools/quickstart, "
            "set MLIR_DIR, or pass -DTILEWRIGHT_COMPILER=OFF.")
  endif()
  execute_process(COMMAND ${LLVM_CONFIG} --prefix OUTPUT_VARIABLE llvm_prefix
                  OUTPUT_STRIP_TRAILING_WHITESPACE)
  set(MLIR_DIR ${llvm_prefix}/lib/cmake/mlir)
  set(LLVM_DIR ${llvm_prefix}/lib/cmake/llvm)
endif()
find_package(MLIR REQUIRED CONFIG)
find_package(fmt REQUIRED)

add_library(TilewrightMlir INTERFACE)
target_include_directories(TilewrightMlir SYSTEM INTERFACE
  ${LLVM_INCLUDE_DIRS} ${MLIR_INCLUDE_DIRS})
# A program with the property TILEWRIGHT_STATIC_MLIR takes what it uses from the archives, and
# needs no LLVM to run. They are named as files, since their targets may link the shared LLVM.
find_package(ZLIB REQUIRED)
find_library(ZSTD_LIBRARY zstd REQUIRED)
file(GLOB archives ${LLVM_LIBRARY_DIR}/libMLIR*.a ${LLVM_LIBRARY_DIR}/libLLVM*.a)
add_library(TilewrightStaticMlir INTERFACE)
target_link_libraries(TilewrightStaticMlir INTERFACE
  "$<LINK_GROUP:RESCAN,${archives}>" ZLIB::ZLIB ${ZSTD_LIBRARY} ${CMAKE_DL_LIBS})
target_link_options(TilewrightStaticMlir INTERFACE LINKER:--gc-sections)
target_link_libraries(TilewrightMlir INTERFACE fmt::fmt
  "$<IF:$<BOOL:$<TARGET_PROPERTY:TILEWRIGHT_STATIC_MLIR>>,TilewrightStaticMlir,MLIR;LLVM>")
# Clang blames std::stable_sort's callers for what libstdc++ 12 uses inside it.
target_compile_options(TilewrightMlir INTERFACE -Wno-deprecated-declarations)

# tilewright_tablegen(TARGET FILE.td OUTPUT GENERATOR [OUTPUT GENERATOR]...)
# makes TARGET, which generates each OUTPUT in the current build folder.
function(tilewright_tablegen target source)
  file(GLOB definitions ${CMAKE_CURRENT_SOURCE_DIR}/*.td)
  list(TRANSFORM MLIR_INCLUDE_DIRS PREPEND -I OUTPUT_VARIABLE includes)
  while(ARGN)
    list(POP_FRONT ARGN output generator)
    add_custom_command(OUTPUT ${output}
      COMMAND mlir-tblgen ${generator} ${includes} -I${PROJECT_SOURCE_DIR}
              ${CMAKE_CURRENT_SOURCE_DIR}/${source} --write-if-changed -o ${output}
      DEPENDS ${definitions})
    list(APPEND outputs ${output})
  endwhile()
  add_custom_target(${target} DEPENDS ${outputs})
endfunction()
