# Names every missing Debian package at once, for a build that pip starts.

set(parts runtime)
if(TILEWRIGHT_COMPILER)
  list(APPEND parts compiler)
endif()
if(TILEWRIGHT_COMPILER AND NOT MLIR_DIR)
  list(APPEND parts llvm)
  list(APPEND CMAKE_PREFIX_PATH /usr/lib/llvm-22)
endif()

set(missing_packages)
file(STRINGS ${PROJECT_SOURCE_DIR}/tools/bootstrap/prerequisites.txt rows REGEX "^[a-z]")
foreach(row ${rows})
  separate_arguments(row)
  list(FILTER row EXCLUDE REGEX "^$")
  list(POP_FRONT row package part kind name)
  if(part IN_LIST parts AND NOT (package STREQUAL spirv-tools AND SPIRV-Tools_DIR))
    unset(found)
    cmake_language(CALL find_${kind} found ${name} NO_CACHE)
    if(NOT found)
      list(APPEND missing_packages ${package})
    endif()
  endif()
endforeach()

if(missing_packages)
  list(JOIN missing_packages " " missing_packages)
  message(FATAL_ERROR "Some system packages are missing. On Debian, run:\n"
    "  apt-get install ${missing_packages}\n"
    "To build only the runtime, with no LLVM, pass pip -C cmake.define.TILEWRIGHT_COMPILER=OFF.")
endif()
