"""What changed since the window before, and what has held steady."""
