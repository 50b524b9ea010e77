"""What Rennet shows to people."""
