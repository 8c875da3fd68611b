stitch_library(sandbox stitch_config)
