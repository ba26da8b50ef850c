"""A snapshot, and all that is read from it on demand."""
