"""Files to checked, matched columns. Nothing here knows of metrics."""
