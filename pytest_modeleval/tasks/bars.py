"""A bar chart that sets the candidate beside any baseline."""

from collections.abc import Sequence

import numpy as np

from pytest_modeleval.core.arrays import Floats
from pytest_modeleval.core.figures import Bars


def model_bars(title: str, value_label: str, names: list[str], models: Sequence[Floats]) -> Bars:
    """`models` holds each model's value per name, NaN where it has none."""
    candidate, *baseline = ([None if np.isnan(value) else value for value in values.tolist()] for values in models)
    return Bars(title, value_label, names, candidate, baseline[0] if baseline else None)
