"""Arrays in, arrays out: each operation in Numba and in CUDA, for NumPy, CuPy and torch arrays."""

