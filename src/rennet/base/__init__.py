"""What every layer shares: errors, progress and workers."""
