add_library(stitch_settings INTERFACE)
target_include_directories(stitch_settings INTERFACE ${PROJECT_SOURCE_DIR}/src)
target_compile_options(stitch_settings INTERFACE
  "$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-Wno-missing-field-initializers>")
target_link_libraries(stitch_settings INTERFACE nlohmann_json::nlohmann_json Threads::Threads)

# stitch_library(NAME dependency...): the library stitch_NAME, from this folder's sources but *main.cpp.
function(stitch_library name)
  file(GLOB sources CONFIGURE_DEPENDS *.cpp)
  list(FILTER sources EXCLUDE REGEX "main\\.cpp$")
  add_library(stitch_${name} STATIC ${sources})
  target_link_libraries(stitch_${name} PUBLIC stitch_settings ${ARGN})
endfunction()

# Every target that sees LibTorch shares one precompiled header, which needs equal flags everywhere.
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/torch_pch.cpp CONTENT "")
add_library(stitch_torch_pch OBJECT ${PROJECT_BINARY_DIR}/torch_pch.cpp)
target_link_libraries(stitch_torch_pch PRIVATE stitch_settings torch)
target_precompile_headers(stitch_torch_pch PRIVATE <ATen/ATen.h> <nlohmann/json.hpp> <filesystem>)

function(stitch_use_torch target)
  target_link_libraries(${target} PRIVATE torch)
  target_precompile_headers(${target} REUSE_FROM stitch_torch_pch)
  target_compile_options(${target} PRIVATE $<$<STREQUAL:$<TARGET_PROPERTY:TYPE>,EXECUTABLE>:-fPIC>)
endfunction()
