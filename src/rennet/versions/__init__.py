"""`rennet diff`."""
