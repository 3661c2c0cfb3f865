"""Synthetic data for the laws. Each task needs a module of its own name here, whose `Sample` extends `base.Sample`."""

from importlib import import_module
from random import Random


def sample_of(task, seed):
    return import_module(f"{__name__}.{task}").Sample(task, Random(f"{task} {seed}"))
