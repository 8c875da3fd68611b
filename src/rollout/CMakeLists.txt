stitch_library(rollout stitch_evaluation stitch_model stitch_distributed)
stitch_use_torch(stitch_rollout)
target_link_libraries(stitch_rollout PRIVATE Eigen3::Eigen CUDA::cudart)
