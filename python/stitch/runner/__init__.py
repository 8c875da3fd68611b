"""Runs PyTorch modules and compilers for the sandbox, and reports facts. The worker decides."""
