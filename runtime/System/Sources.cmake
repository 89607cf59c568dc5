# Adds this system's side of the layer to TilewrightRuntime.

if(WIN32)
  set(side Connection Files Memory Paths Process Subprocess Text)
  list(TRANSFORM side PREPEND Windows/)
else()
  set(side Files Memory Paths Process Subprocess)
  if(APPLE)
    list(APPEND side Darwin)
  else()
    list(APPEND side Linux)
  endif()
  list(TRANSFORM side PREPEND Posix/)
endif()
list(TRANSFORM side REPLACE .+ System/\\0.cpp)
target_sources(TilewrightRuntime PRIVATE System/Files.cpp System/Processor.cpp ${side})
if(NOT WIN32)
  return()
endif()

# Text.cpp says why.
set(do_in _ZNKSt7codecvtIwciE5do_inERiPKcS3_RS3_PwS5_RS5_)
target_compile_definitions(TilewrightRuntime PRIVATE TILEWRIGHT_DO_IN="${do_in}")
target_link_options(TilewrightRuntime INTERFACE
  LINKER:--wrap=${do_in} LINKER:--undefined=__wrap_${do_in})

# Host code's maths comes from Windows' own C library. MinGW's is x87 code, which is slower, and
# whose accuracy depends on the mode that the application has set.
find_program(DLLTOOL_PROGRAM llvm-dlltool-22 REQUIRED)
set(maths acos acosh asin asinh atan atan2 atanh cbrt ceil cos cosh erf erfc exp exp2 expm1 floor
  fmax fmin fmod log log10 log1p log2 nearbyint pow round sin sinh tan tanh trunc)
list(TRANSFORM maths REPLACE .+ "\\0\n\\0f\n")
string(JOIN "" maths ${maths})
file(CONFIGURE OUTPUT maths.def CONTENT "LIBRARY api-ms-win-crt-math-l1-1-0.dll\nEXPORTS\n${maths}")
execute_process(COMMAND ${DLLTOOL_PROGRAM} -m i386:x86-64 -d maths.def -l maths.lib
  WORKING_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR} COMMAND_ERROR_IS_FATAL ANY)
target_link_libraries(TilewrightRuntime
  PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/maths.lib synchronization)

# Makes NAME.dll, and NAME.lib in the form that every Windows linker takes.
function(tilewright_name_for_msvc name)
  set_target_properties(${name} PROPERTIES PREFIX "" IMPORT_PREFIX "" IMPORT_SUFFIX .lib)
  set(exports ${CMAKE_CURRENT_BINARY_DIR}/${name}.def)
  target_link_options(${name} PRIVATE LINKER:--output-def,${exports})
  add_custom_command(TARGET ${name} POST_BUILD
    COMMAND ${DLLTOOL_PROGRAM} -m i386:x86-64 -D ${name}.dll -d ${exports}
            -l $<TARGET_LINKER_FILE:${name}>
    VERBATIM)
endfunction()
