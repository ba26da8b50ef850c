"""Measures recommendations by replaying a file, as the ZIGZAG paper does."""
