stitch_library(model stitch_config)
stitch_use_torch(stitch_model)
target_link_libraries(stitch_model PRIVATE CUDA::cudart)
