cmake_minimum_required(VERSION 3.25)
set(CMAKE_CUDA_ARCHITECTURES 80-real 90 CACHE STRING "What the kernels are built for; later GPUs compile the last")
project(Stitch VERSION 0.1.0 LANGUAGES CXX CUDA)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
if(NOT CMAKE_BUILD_TYPE)
  # The arithmetic is in LibTorch and the kernels, so higher levels only lengthen the build.
  add_compile_options($<$<COMPILE_LANGUAGE:CXX>:-O1>)
endif()

option(STITCH_TRAINER "Build the trainer, and not only the scorer" ON)

include(cmake/Dependencies.cmake)
include(cmake/Targets.cmake)

# The programs find their prompts, tasks and Python code in share/ beside themselves.
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/share)
foreach(folder data python)
  file(CREATE_LINK ${PROJECT_SOURCE_DIR}/${folder} ${PROJECT_BINARY_DIR}/share/${folder} SYMBOLIC)
endforeach()

# A layer may include only those before it. Those of the trainer need LibTorch, and the program loads them.
set(STITCH_SCORER_LAYERS common config sandbox tasks reward agents evaluation experiments)
set(STITCH_TRAINER_LAYERS distributed model rollout trainer)
set(STITCH_LAYERS ${STITCH_SCORER_LAYERS} cli)
if(STITCH_TRAINER)
  list(INSERT STITCH_LAYERS -1 ${STITCH_TRAINER_LAYERS})
endif()
foreach(layer IN LISTS STITCH_LAYERS)
  add_subdirectory(src/${layer})
endforeach()
add_dependencies(stitch-worker stitch_fast_builds)
include(cmake/Install.cmake)

option(STITCH_TESTS "Build the tests" ON)
if(STITCH_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
