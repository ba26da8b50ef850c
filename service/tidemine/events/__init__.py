"""Bytes and files to batches of events."""
