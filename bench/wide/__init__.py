"""PyTorch's side of cuactor-bench-wide."""
