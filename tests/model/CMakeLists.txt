stitch_tests(model stitch_model)
stitch_use_torch(test_model)
