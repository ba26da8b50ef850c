"""The input's partitions as one stream of events."""
