stitch_library(config stitch_common)
target_link_libraries(stitch_config PRIVATE yaml-cpp::yaml-cpp)
