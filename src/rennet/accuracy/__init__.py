"""Accuracy that can be trusted: cross-validated, and corrected by a sample of true labels."""
