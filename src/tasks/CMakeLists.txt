stitch_library(tasks stitch_config)
