"""Telling a broken limit from sampling noise, over arrays. Nothing here knows a metric's name.

Each independent unit (an example, or a group) has an influence on each model's value. `spread` holds the record, and
`jackknife`, `ranking` and `resampling` are the three ways to get it. `tails` and `margins` turn influences into
p-values and intervals.
"""
