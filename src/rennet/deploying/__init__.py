"""`rennet export-model`."""
