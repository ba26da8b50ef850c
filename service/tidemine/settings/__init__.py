"""Every setting, declared once for flags, the environment, TOML and the Python API."""
