"""Compiled loops over 2-bit genotypes. Kernels that call each other share a file."""
