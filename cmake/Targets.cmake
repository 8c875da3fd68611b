add_library(stitch_settings INTERFACE)
target_include_directories(stitch_settings INTERFACE ${PROJECT_SOURCE_DIR}/src)
target_compile_options(stitch_settings INTERFACE
  "$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-Wno-missing-field-initializers>")
target_link_libraries(stitch_settings INTERFACE nlohmann_json::nlohmann_json Threads::Threads)

# stitch_precompile(NAME LIBRARIES library... HEADERS header...): a precompiled header that targets share.
function(stitch_precompile name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "LIBRARIES;HEADERS")
  file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/${name}_pch.cpp CONTENT "")
  add_library(stitch_${name}_pch OBJECT ${PROJECT_BINARY_DIR}/${name}_pch.cpp)
  target_link_libraries(stitch_${name}_pch PRIVATE stitch_settings ${arg_LIBRARIES})
  target_precompile_headers(stitch_${name}_pch PRIVATE ${arg_HEADERS}
    <nlohmann/json.hpp> <chrono> <filesystem> <fstream> <future> <random> <set>)
endfunction()

# Gives a target that header in place of any it had. This needs equal flags on both sides.
function(stitch_use_precompiled target name)
  target_precompile_headers(${target} REUSE_FROM stitch_${name}_pch)
  target_compile_options(${target} PRIVATE $<$<STREQUAL:$<TARGET_PROPERTY:TYPE>,EXECUTABLE>:-fPIC>)
endfunction()

stitch_precompile(plain)
if(STITCH_TRAINER)
  stitch_precompile(torch LIBRARIES torch HEADERS <ATen/ATen.h>)
endif()

# stitch_library(NAME dependency...): the library stitch_NAME, from the sources in and below this folder, but
# *main.cpp and those of the sandbox's own shared libraries.
function(stitch_library name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  list(FILTER sources EXCLUDE REGEX "(main|/stand_ins/[a-z]+|/jail/(jail|landlock|mounts|seccomp))\\.cpp$")
  add_library(stitch_${name} STATIC ${sources})
  target_link_libraries(stitch_${name} PUBLIC stitch_settings ${ARGN})
  stitch_use_precompiled(stitch_${name} plain)
endfunction()

function(stitch_use_torch target)
  target_link_libraries(${target} PRIVATE torch)
  stitch_use_precompiled(${target} torch)
endfunction()
