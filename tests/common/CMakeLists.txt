stitch_tests(common)
