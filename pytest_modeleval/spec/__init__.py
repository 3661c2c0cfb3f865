"""YAML with line numbers to a validated spec. Nothing here reads data."""
