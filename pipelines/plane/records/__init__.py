"""A file's records: read, typed, checked and masked, in set-based SQL. Nothing here moves a file."""
