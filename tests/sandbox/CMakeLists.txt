stitch_tests(sandbox stitch_sandbox)
add_dependencies(test_sandbox stitch_fast_builds)
target_sources(test_sandbox PRIVATE scoring.cpp)
