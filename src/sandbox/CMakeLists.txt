stitch_library(sandbox stitch_config)

# The warm Python loads this to contain its children. It lies beside the programs.
add_library(stitch_jail MODULE jail/jail.cpp jail/landlock.cpp jail/mounts.cpp jail/seccomp.cpp)
target_link_libraries(stitch_jail PRIVATE stitch_settings)
set_target_properties(stitch_jail PROPERTIES CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
add_dependencies(stitch_sandbox stitch_jail)

add_subdirectory(build/stand_ins)
