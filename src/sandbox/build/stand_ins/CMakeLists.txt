# What candidates' fast builds include and link. It all lies in runtime/ beside the programs, which is the
# one folder of ours that a contained process may read.
set(folder ${PROJECT_BINARY_DIR}/runtime)

file(GLOB_RECURSE headers RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS include/*.h)
foreach(header IN LISTS headers)
  configure_file(${header} ${folder}/${header} COPYONLY)
endforeach()
# These add nothing to a header that has been included before them.
foreach(header ATen/Dispatch.h ATen/Functions.h ATen/Tensor.h ATen/TensorUtils.h ATen/core/Tensor.h
               c10/core/ScalarType.h c10/macros/Macros.h c10/util/BFloat16.h c10/util/Exception.h
               c10/util/Half.h c10/util/Optional.h)
  file(CONFIGURE OUTPUT ${folder}/include/${header} CONTENT "#include \"stand_in/after_aten.h\"\n")
endforeach()
foreach(header pybind11/pybind11.h pybind11/stl.h)
  file(CONFIGURE OUTPUT ${folder}/include/${header}
       CONTENT "#ifndef PYBIND11_MODULE\n#error This header has a stand-in only after torch/extension.h.\n#endif\n")
endforeach()
file(CONFIGURE OUTPUT ${folder}/include/torch/torch.h CONTENT "#include <torch/extension.h>\n")

execute_process(
  COMMAND ${STITCH_PYTHON} -c "import sysconfig; print(sysconfig.get_path('include', scheme='posix_prefix'))"
  OUTPUT_VARIABLE python_include OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
if(NOT EXISTS ${python_include}/Python.h)
  message(FATAL_ERROR "${python_include}/Python.h is missing; on Debian and Ubuntu, install python3-dev.")
endif()

add_library(stitch_runtime SHARED binding.cpp devices.cpp tensors.cpp values.cpp)
target_include_directories(stitch_runtime SYSTEM PRIVATE ${python_include})
target_link_libraries(stitch_runtime PRIVATE stitch_settings torch ${torch_dir}/lib/libtorch_python.so)
set_target_properties(stitch_runtime PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY ${folder} CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)

# Its name says which release of PyTorch may load it.
file(STRINGS ${torch_dir}/version.py torch_release REGEX "^__version__")
string(REGEX MATCH "[0-9]+\\.[0-9]+" torch_release "${torch_release}")
add_library(stitch_census MODULE census.cpp)
target_link_libraries(stitch_census PRIVATE stitch_settings torch)
target_compile_definitions(stitch_census PRIVATE NDEBUG)  # As in the wheel, or RecordFunction has another layout.
set_target_properties(stitch_census PROPERTIES OUTPUT_NAME stitch_census-${torch_release}
  LIBRARY_OUTPUT_DIRECTORY ${folder} CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)

list(GET CUDAToolkit_INCLUDE_DIRS 0 cuda_include)
add_custom_command(
  OUTPUT ${folder}/names.txt
  COMMAND ${STITCH_PYTHON} ${CMAKE_CURRENT_SOURCE_DIR}/list_names.py --torch ${torch_dir}/include
          --stand-ins ${folder}/include --cuda ${cuda_include} --cxx ${CMAKE_CXX_COMPILER}
          --nvcc ${CMAKE_CUDA_COMPILER} --output ${folder}/names.txt
  DEPENDS list_names.py ${headers} ${torch_dir}/version.py
  COMMENT "Listing the names in PyTorch's headers")
add_custom_target(stitch_runtime_names DEPENDS ${folder}/names.txt)

# Nothing waits for this but the programs that start a sandbox.
add_custom_target(stitch_fast_builds)
add_dependencies(stitch_fast_builds stitch_census stitch_runtime stitch_runtime_names)
