"""Talks to a cluster through kafka-python, and knows nothing of jobs."""
