# The runtime: its internals, for the project's own programs, and libtilewright,
# which exports only the C API. Neither uses LLVM.

find_package(SQLite3 REQUIRED)
find_package(Threads REQUIRED)

# Only the headers of these are used, so the library does not depend on them.
find_path(FLATBUFFERS_INCLUDE_DIR flatbuffers/flatbuffers.h REQUIRED)
find_path(OPENCL_INCLUDE_DIR CL/cl.h REQUIRED)
find_path(VULKAN_INCLUDE_DIR vulkan/vulkan_core.h REQUIRED)
find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)
find_program(FLATC_PROGRAM flatc REQUIRED)
include(${PROJECT_SOURCE_DIR}/tools/cmake/Volk.cmake)

# Generates NAME_generated.h from FOLDER/NAME.fbs, in FOLDER of the build tree.
function(tilewright_add_schema target schema)
  cmake_path(GET schema STEM name)
  cmake_path(GET schema PARENT_PATH folder)
  set(output ${CMAKE_CURRENT_BINARY_DIR}/${folder})
  add_custom_command(
    OUTPUT ${output}/${name}_generated.h
    COMMAND ${FLATC_PROGRAM} --cpp --gen-object-api --gen-compare --scoped-enums
            --reflect-types --keep-prefix -I ${PROJECT_SOURCE_DIR} -o ${output}
            ${CMAKE_CURRENT_SOURCE_DIR}/${schema}
    DEPENDS ${schema} ${PROJECT_SOURCE_DIR}/runtime/Package/Format.fbs
    VERBATIM)
  target_sources(${target} PRIVATE ${output}/${name}_generated.h)
endfunction()

add_library(TilewrightRuntime STATIC
  Api/Boundary.cpp
  Base/Checksum.cpp
  Base/CacheFolder.cpp
  Base/InputFiles.cpp
  Base/NarrowFloat.cpp
  Base/Parallel.cpp
  Base/UserFolders.cpp
  Check/Comparison.cpp
  Check/Example.cpp
  Database/DatabaseReader.cpp
  Database/Schema.cpp
  Database/Sqlite.cpp
  Device/BinaryCache.cpp
  Device/Crashes.cpp
  Device/DeviceInfo.cpp
  Device/Discovery.cpp
  Device/Drivers/OpenCLQueries.cpp
  Device/Drivers/PoclPinning.cpp
  Device/Drivers/PoclStart.cpp
  Device/Quirks.cpp
  Execution/Arenas.cpp
  Execution/BuiltVariant.cpp
  Execution/Fallback.cpp
  Execution/FaultWords.cpp
  Execution/GrowingBuffers.cpp
  Execution/IndexCheck.cpp
  Execution/Interpreter.cpp
  Execution/KernelLoader.cpp
  Execution/Launcher.cpp
  Execution/Model.cpp
  Execution/PassedCheck.cpp
  Execution/Plan.cpp
  Execution/PortUses.cpp
  Execution/ResidentTensor.cpp
  Execution/Selection.cpp
  Execution/SelfCheck.cpp
  Execution/Session.cpp
  Execution/Slots.cpp
  Execution/Stream.cpp
  Execution/Weights.cpp
  Execution/Workplace.cpp
  Host/HostDevice.cpp
  Host/HostModule.cpp
  Host/Imports.cpp
  Host/ThreadPool.cpp
  OpenCL/Api.cpp
  OpenCL/Enumeration.cpp
  OpenCL/OpenCLDevice.cpp
  OpenCL/OpenCLModule.cpp
  OpenCL/OpenCLQueue.cpp
  Package/ArenaPlan.cpp
  Package/ElementType.cpp
  Package/Extents.cpp
  Package/FlatBuffer.cpp
  Package/Package.cpp
  Package/PackageWriter.cpp
  Package/Packing.cpp
  Package/Programs.cpp
  Package/ShapedProgram.cpp
  Package/Stages.cpp
  Package/States.cpp
  Package/StageVerifier.cpp
  Package/Variant.cpp
  Package/Verifier.cpp
  Vulkan/Api.cpp
  Vulkan/Context.cpp
  Vulkan/Enumeration.cpp
  Vulkan/FloatControls.cpp
  Vulkan/Recording.cpp
  Vulkan/VulkanDevice.cpp
  Vulkan/VulkanModule.cpp
  Vulkan/VulkanQueue.cpp)
tilewright_add_schema(TilewrightRuntime Package/Format.fbs)
tilewright_precompile(TilewrightRuntime)
target_compile_definitions(TilewrightRuntime
  PUBLIC TILEWRIGHT_VERSION="${PROJECT_VERSION}")
target_compile_options(TilewrightRuntime PRIVATE -ffunction-sections)
target_include_directories(TilewrightRuntime SYSTEM
  PUBLIC ${FLATBUFFERS_INCLUDE_DIR}
  PRIVATE ${OPENCL_INCLUDE_DIR} ${VULKAN_INCLUDE_DIR} ${VOLK_INCLUDE_DIR} ${XXHASH_INCLUDE_DIR})
target_link_libraries(TilewrightRuntime
  PRIVATE SQLite::SQLite3 Threads::Threads ${CMAKE_DL_LIBS})

include(System/Sources.cmake)

# tilewright_add_c_library(NAME HEADER...) makes the shared library NAME, which
# exports only tw_ symbols. Its soname changes only if a released call breaks.
function(tilewright_add_c_library name)
  add_library(${name} SHARED)
  list(TRANSFORM ARGN PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/)
  set(exports ${PROJECT_SOURCE_DIR}/runtime/Api/Exports.map)
  set_target_properties(${name} PROPERTIES
    VERSION ${PROJECT_VERSION}
    SOVERSION 0
    PUBLIC_HEADER "${ARGN}"
    LINK_DEPENDS ${exports})
  target_include_directories(${name} INTERFACE
    $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
  target_link_options(${name} PRIVATE LINKER:--version-script=${exports}
    LINKER:--gc-sections LINKER:--as-needed)
  if(WIN32)
    tilewright_name_for_msvc(${name})
  # A sanitizer's functions come from the program.
  elseif(NOT CMAKE_CXX_FLAGS MATCHES -fsanitize)
    target_link_options(${name} PRIVATE LINKER:--no-undefined)
  endif()
endfunction()

add_library(TilewrightApi OBJECT
  Api/BufferApi.cpp
  Api/Descriptions.cpp
  Api/DeviceApi.cpp
  Api/ModelApi.cpp
  Api/SessionApi.cpp)
target_link_libraries(TilewrightApi PRIVATE TilewrightRuntime)

tilewright_add_c_library(tilewright include/tilewright.h include/tilewright.hpp)
target_link_libraries(tilewright PRIVATE TilewrightApi TilewrightRuntime)

# On Windows it would serve only programs that are built with this very MinGW.
if(WIN32)
  return()
endif()
add_library(tilewright-static STATIC
  $<TARGET_OBJECTS:TilewrightApi> $<TARGET_OBJECTS:TilewrightRuntime>)
add_dependencies(tilewright-static TilewrightApi TilewrightRuntime)
set_target_properties(tilewright-static PROPERTIES OUTPUT_NAME tilewright)
target_include_directories(tilewright-static INTERFACE
  $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
target_link_libraries(tilewright-static
  INTERFACE SQLite::SQLite3 Threads::Threads ${CMAKE_DL_LIBS} stdc++ m)
