"""What `feed`, `tail` and `reset` do on a cluster."""
