# The installed tree, in the components Runtime and Compiler. Nothing in it holds
# its own path, so it can be moved.

include(CMakePackageConfigHelpers)

set(libraries tilewright)
if(TARGET tilewright-static)
  list(APPEND libraries tilewright-static)
endif()
set(pkg_config_names tilewright)
if(TILEWRIGHT_PROGRAMS)
  list(APPEND libraries tilewright-tune)
  list(APPEND pkg_config_names tilewright-tune)
  install(TARGETS tilewright-command tilewright-worker COMPONENT Runtime)

  # A shared SPIRV-Tools has no versioned name, so the programs bring their own.
  get_target_property(spirv_tools_type ${spirv_tools} TYPE)
  if(spirv_tools_type STREQUAL SHARED_LIBRARY)
    set(private_folder ${CMAKE_INSTALL_LIBDIR}/tilewright)
    install(IMPORTED_RUNTIME_ARTIFACTS ${spirv_tools}
      LIBRARY DESTINATION ${private_folder} COMPONENT Runtime)
    cmake_path(RELATIVE_PATH private_folder BASE_DIRECTORY ${CMAKE_INSTALL_BINDIR}
      OUTPUT_VARIABLE from_programs)
    set(program_rpath $ORIGIN/${from_programs})
  endif()
  set_property(TARGET tilewright-command PROPERTY INSTALL_RPATH ${program_rpath})
endif()

if(TILEWRIGHT_COMPILER)
  set_property(TARGET tilewright-compiler PROPERTY INSTALL_RPATH ${program_rpath})
  install(TARGETS tilewright-compiler COMPONENT Compiler)
  install(PROGRAMS ${PROJECT_BINARY_DIR}/bin/tilewright-sweep TYPE BIN COMPONENT Compiler)
endif()

if(TILEWRIGHT_PROGRAMS AND NOT WIN32)
  install(DIRECTORY python_stub/tilewright DESTINATION share/tilewright/python
    COMPONENT Runtime PATTERN __pycache__ EXCLUDE)
endif()

install(TARGETS ${libraries} EXPORT TilewrightTargets
  RUNTIME COMPONENT Runtime
  LIBRARY COMPONENT Runtime
  ARCHIVE COMPONENT Runtime
  PUBLIC_HEADER COMPONENT Runtime
  INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY docs/ DESTINATION ${CMAKE_INSTALL_DATADIR}/doc/tilewright
  COMPONENT Runtime PATTERN __pycache__ EXCLUDE)

set(cmake_folder ${CMAKE_INSTALL_LIBDIR}/cmake/Tilewright)
install(EXPORT TilewrightTargets NAMESPACE Tilewright::
  DESTINATION ${cmake_folder} COMPONENT Runtime)
write_basic_package_version_file(TilewrightConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES tools/cmake/TilewrightConfig.cmake
  ${PROJECT_BINARY_DIR}/TilewrightConfigVersion.cmake
  DESTINATION ${cmake_folder} COMPONENT Runtime)

set(pkg_config_folder ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig)
cmake_path(RELATIVE_PATH CMAKE_INSTALL_FULL_INCLUDEDIR BASE_DIRECTORY ${pkg_config_folder}
  OUTPUT_VARIABLE pkg_config_to_headers)
foreach(name ${pkg_config_names})
  configure_file(tools/cmake/${name}.pc.in ${name}.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/${name}.pc
    DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig COMPONENT Runtime)
endforeach()
