stitch_tests(config)
