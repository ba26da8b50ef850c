"""The flush loop on a file or on the demo's data."""
