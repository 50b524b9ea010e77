"""`rennet search`."""
