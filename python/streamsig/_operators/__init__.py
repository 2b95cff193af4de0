"""What PyTorch and JAX share: each operator declared once, and the work on NumPy arrays."""
