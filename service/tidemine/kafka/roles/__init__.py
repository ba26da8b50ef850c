"""A job spread over `ingest` and `mine` replicas. See docs/scaling.md."""
