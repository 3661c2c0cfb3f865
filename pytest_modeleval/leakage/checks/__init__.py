"""A module per check of `spec/leakage.py`, with its `CHECK`."""
