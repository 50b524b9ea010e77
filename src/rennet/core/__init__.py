"""Arrays and tables in, values out. Nothing here opens a file."""
