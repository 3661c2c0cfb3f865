"""Arrays to tallies to numbers. Nothing here knows of files, YAML or pytest."""
