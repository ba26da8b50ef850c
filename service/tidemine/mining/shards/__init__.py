"""One closed search, split by first item over threads or Ray actors."""
