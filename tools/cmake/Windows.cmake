# A toolchain file for Debian's cross compiler, g++-mingw-w64-x86-64-posix.

set(CMAKE_SYSTEM_NAME Windows)
set(CMAKE_SYSTEM_PROCESSOR x86_64)
set(CMAKE_C_COMPILER x86_64-w64-mingw32-gcc-posix)
set(CMAKE_CXX_COMPILER x86_64-w64-mingw32-g++-posix)
set(CMAKE_RC_COMPILER x86_64-w64-mingw32-windres)

# Libraries come from CMAKE_PREFIX_PATH and from the compiler's own folder, never from Linux's.
set(CMAKE_FIND_USE_SYSTEM_ENVIRONMENT_PATH OFF)
set(CMAKE_SYSTEM_PROGRAM_PATH /usr/bin)
set(CMAKE_SYSTEM_PREFIX_PATH /usr/x86_64-w64-mingw32)
set(CMAKE_FIND_NO_INSTALL_PREFIX ON)

# Windows lacks MinGW's C++ and thread libraries.
set(CMAKE_EXE_LINKER_FLAGS_INIT -static)
set(CMAKE_SHARED_LINKER_FLAGS_INIT -static)
