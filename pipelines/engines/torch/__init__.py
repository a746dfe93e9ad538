"""Training with PyTorch, on CUDA when present. The only package that imports torch."""
