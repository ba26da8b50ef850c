"""What `verify` does: it checks a job's output against its stored windows."""
