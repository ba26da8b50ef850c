"""Arrays, bits, sorting and hashing for kernels. Nothing here knows of a window."""
