"""What only Python can do for Stitch: running PyTorch modules, and the bridges to Python libraries."""
