"""Writes what a flush publishes."""
