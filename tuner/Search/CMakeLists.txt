find_path(XGBOOST_INCLUDE_DIR xgboost/c_api.h REQUIRED)
find_library(XGBOOST_LIBRARY xgboost REQUIRED)

add_library(TilewrightSearch STATIC
  BoostedTrees.cpp
  CostModel.cpp
  CoverageSearch.cpp
  Experience.cpp
  Features.cpp
  GaussianProcess.cpp
  KernelSearch.cpp
  LearnedSearch.cpp
  PlainSearches.cpp
  PrunedSpace.cpp
  Traits.cpp)
target_include_directories(TilewrightSearch SYSTEM PRIVATE ${XGBOOST_INCLUDE_DIR})
target_link_libraries(TilewrightSearch
  PUBLIC TilewrightCompiler TilewrightContest
  PRIVATE ${XGBOOST_LIBRARY})
