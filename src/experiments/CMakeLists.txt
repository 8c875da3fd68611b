stitch_library(experiments stitch_evaluation)
target_link_libraries(stitch_experiments PRIVATE Boost::headers Eigen3::Eigen)
