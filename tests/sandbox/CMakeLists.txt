stitch_tests(sandbox stitch_sandbox)
