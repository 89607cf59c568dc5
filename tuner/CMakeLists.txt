# Database and Measure use no LLVM. Search uses the compiler.

find_package(fmt REQUIRED)

add_subdirectory(Database)
add_subdirectory(Measure)
if(TILEWRIGHT_COMPILER)
  add_subdirectory(Search)
endif()
