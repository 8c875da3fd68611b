file(GLOB kernels CONFIGURE_DEPENDS kernels/*.cu)
add_library(stitch_kernels STATIC ${kernels})
target_include_directories(stitch_kernels PRIVATE ${PROJECT_SOURCE_DIR}/src)
set_target_properties(stitch_kernels PROPERTIES CUDA_STANDARD 17 CUDA_RUNTIME_LIBRARY None)
target_compile_options(stitch_kernels PRIVATE -lineinfo)

stitch_library(model stitch_config stitch_distributed)
stitch_use_torch(stitch_model)
target_link_libraries(stitch_model PRIVATE stitch_kernels CUDA::cudart)
