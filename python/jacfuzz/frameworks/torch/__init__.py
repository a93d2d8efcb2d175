"""PyTorch, from 1.11 on."""
