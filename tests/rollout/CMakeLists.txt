stitch_tests(rollout stitch_rollout)
stitch_use_torch(test_rollout)
