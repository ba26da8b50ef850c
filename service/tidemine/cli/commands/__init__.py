"""One module for each command, which imports what is slow to load only once it runs."""
