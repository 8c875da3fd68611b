stitch_library(reward stitch_tasks stitch_sandbox)
target_link_libraries(stitch_reward PRIVATE Boost::headers Eigen3::Eigen)

add_executable(stitch-worker service/worker_main.cpp)
target_link_libraries(stitch-worker PRIVATE stitch_reward)
