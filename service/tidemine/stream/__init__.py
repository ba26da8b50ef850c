"""The one flush loop, its messages and their reader."""
