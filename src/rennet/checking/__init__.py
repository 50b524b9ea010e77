"""`rennet check`: all of the checks on an archive, with no project."""
