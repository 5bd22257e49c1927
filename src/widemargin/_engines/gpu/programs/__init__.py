"""The Triton kernels. Here they are called programs, since "kernel" means k(x, z)."""
