"""What the API, the plugin and the command share: evaluating a planned spec."""
