"""Telling a broken limit from sampling noise.

Each independent unit (an example, or a group) has an influence on each model's value: see `spread` for the record, and
`jackknife`, `ranking` and `resampling` for the three ways to get it. `tails` turns influences into p-values and
intervals, and `verdicts` applies them to the gates.
"""
