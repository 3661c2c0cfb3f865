"""Evaluating data that do not fit in memory, on one machine or on a Dask cluster.

The rows are dealt into batches by a hash of their ids (`dealing`). Each batch goes through the same reading and
tallying as a small data set does (`batch`), ranked scores are dealt once more by score range (`score_ranges`), and the
tallies are merged (`merged`). `sizing` decides whether any of that is needed, and `runners` where it runs.
"""
