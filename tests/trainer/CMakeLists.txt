stitch_tests(trainer stitch_trainer)
stitch_use_torch(test_trainer)
