add_library(TilewrightContest STATIC Budget.cpp Candidates.cpp Confirmation.cpp Contest.cpp Turns.cpp)
target_link_libraries(TilewrightContest PUBLIC TilewrightDatabase TilewrightMeasure)
