"""Results as tables, a live screen, CSV, JSON and graphs."""
