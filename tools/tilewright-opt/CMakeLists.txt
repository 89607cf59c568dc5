add_executable(tilewright-opt Main.cpp)
target_link_libraries(tilewright-opt PRIVATE TilewrightCompiler)
