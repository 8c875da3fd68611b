find_package(Threads REQUIRED)
find_package(Boost 1.81 CONFIG REQUIRED)
find_package(CLI11 REQUIRED)
find_package(CURL REQUIRED)
find_package(Eigen3 REQUIRED)
find_package(OpenSSL REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(spdlog REQUIRED)
find_package(yaml-cpp REQUIRED)
if(STITCH_TRAINER)
  set(MPI_CXX_SKIP_MPICXX ON CACHE BOOL "Only the C interface is used")
  find_package(MPI REQUIRED)
endif()
find_package(CUDAToolkit REQUIRED)
if(NOT TARGET yaml-cpp::yaml-cpp)  # Before 0.8 the target has no namespace.
  add_library(yaml-cpp::yaml-cpp ALIAS yaml-cpp)
endif()

find_program(STITCH_PYTHON python3 HINTS ${PROJECT_SOURCE_DIR}/.venv/bin REQUIRED
             DOC "The Python whose PyTorch is linked, and which runs candidates")

# LibTorch comes straight from the wheel. Its own CMake package is not used: that probes for a GPU
# and wants parts of the CUDA toolkit that nothing here needs.
execute_process(
  COMMAND ${STITCH_PYTHON} -c
          "import importlib.util as u; print(u.find_spec('torch').submodule_search_locations[0])"
  OUTPUT_VARIABLE torch_dir OUTPUT_STRIP_TRAILING_WHITESPACE RESULT_VARIABLE torch_missing ERROR_QUIET)
if(torch_missing OR NOT EXISTS ${torch_dir}/lib/libtorch_cuda.so)
  message(FATAL_ERROR "${STITCH_PYTHON} has no CUDA build of PyTorch. scripts/setup installs one.")
endif()

# Structures such as cudaDeviceProp differ between major versions.
file(STRINGS ${torch_dir}/version.py torch_cuda REGEX "^cuda")
string(REGEX MATCH "([0-9]+)\\.[0-9]+" torch_cuda "${torch_cuda}")
if(NOT CMAKE_MATCH_1 EQUAL CUDAToolkit_VERSION_MAJOR)
  message(FATAL_ERROR "The CUDA Toolkit is ${CUDAToolkit_VERSION}, but the PyTorch of ${STITCH_PYTHON} was built for "
                      "CUDA ${torch_cuda}. Install either in the other's major version.")
endif()

add_library(torch INTERFACE)
target_include_directories(torch SYSTEM INTERFACE
  ${torch_dir}/include ${torch_dir}/include/torch/csrc/api/include ${torch_dir}/../nvidia/nccl/include
  ${CUDAToolkit_INCLUDE_DIRS})
target_compile_definitions(torch INTERFACE USE_C10D_NCCL USE_DISTRIBUTED)
# The CUDA operators register themselves as their library loads, so the linker must not drop it.
target_link_options(torch INTERFACE LINKER:--no-as-needed)
foreach(library torch_cuda torch_cpu c10_cuda c10)
  target_link_libraries(torch INTERFACE ${torch_dir}/lib/lib${library}.so)
endforeach()
