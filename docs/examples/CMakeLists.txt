# Builds the C examples against an installed Tilewright:
#   cmake -S . -B build -DCMAKE_PREFIX_PATH=<prefix> && cmake --build build

cmake_minimum_required(VERSION 3.16)
project(TilewrightExamples LANGUAGES C CXX)

find_package(Tilewright 0.1 REQUIRED)

# The library takes paths in UTF-8. With this, Windows gives them to main() so.
if(WIN32)
  enable_language(RC)
  set(manifest utf8.rc)
  add_link_options($<$<BOOL:${MSVC}>:/MANIFEST:NO>)
endif()

foreach(name run_package stream_package)
  add_executable(${name} ${name}.c ${manifest})
  target_link_libraries(${name} PRIVATE Tilewright::tilewright)
endforeach()

if(TARGET Tilewright::tilewright-static)
  add_executable(run_package_static run_package.c)
  target_link_libraries(run_package_static PRIVATE Tilewright::tilewright-static)
endif()

if(TARGET Tilewright::tilewright-tune)
  add_executable(tune_package tune_package.c ${manifest})
  target_link_libraries(tune_package PRIVATE Tilewright::tilewright-tune)
endif()
