stitch_tests(tasks stitch_tasks)
