stitch_tests(reward stitch_reward)
add_dependencies(test_reward stitch-worker)
