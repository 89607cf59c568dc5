add_library(
    TilewrightSearch STATIC KernelSearch.cpp SampleProblem.cpp Tuner.cpp)
    target_link_libraries(TilewrightSearch PUBLIC TilewrightCompiler
                              TilewrightDatabase TilewrightMeasure)
