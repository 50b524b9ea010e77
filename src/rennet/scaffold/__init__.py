"""Making a new project for `rennet init`."""
