"""Which transactions are in: ids, sessions, expiry and segments."""
