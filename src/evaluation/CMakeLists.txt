stitch_library(evaluation stitch_agents)
target_link_libraries(stitch_evaluation PRIVATE Boost::headers Eigen3::Eigen)
