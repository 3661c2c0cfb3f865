"""Limits, snapshots and sampling noise, for any task."""
