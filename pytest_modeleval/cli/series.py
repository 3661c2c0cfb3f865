"""Which columns name a forecast's rows, and which hold its points and quantiles."""

import re
from argparse import Namespace

from pytest_modeleval.cli.outputs import decision_column
from pytest_modeleval.cli.signs import Guess, columns_told, is_numeric, is_unique, named_like, sole
from pytest_modeleval.core.errors import InputError, listed, shown
from pytest_modeleval.sources.table import Table

# As Nixtla's libraries and AutoGluon head them.
_USUAL_KEYS = (("unique_id", "ds"), ("item_id", "timestamp"))
_KEY_NAMES = {
    "series": ("unique_id", "item_id", "series", "series_id", "id"),
    "time": ("ds", "timestamp", "date", "datetime", "time", "period", "step"),
    "cutoff": ("cutoff",),
}
_INTERVAL_END = re.compile(r"(.+)-(lo|hi)-(\d\d?(?:\.\d+)?)")
_LEVEL = re.compile(r"0\.\d*[1-9]\d*")


def has_forecast_keys(split: Table) -> bool:
    """A table of users and items has such keys too, but no forecast does."""
    return any(all(map(split.find, keys)) for keys in _USUAL_KEYS) and not named_like(split, ["user_id", "user"])


def forecast_keys(split: Table) -> dict[str, str]:
    keys = {key: column for key, names in _KEY_NAMES.items() if (column := named_like(split, names))}
    if "time" in keys and "series" not in keys and not is_unique(split, keys["time"]):
        names = [column for column in split.columns if column not in keys.values() and not is_numeric(split, column)]
        keys = {"series": series} | keys if (series := sole(names)) else keys
    return keys


def guess_forecast(split: Table, truth: str, outputs: Table, given: Namespace, guess: Guess) -> Guess:
    keys = forecast_keys(split)
    if "time" not in keys:
        raise InputError(f"{split.name} has no column of times. Name it `date` or `step`. {columns_told(split)}")
    guess.dataset |= keys
    guess.assumed += [f"Column {shown(column)} is the {key}." for key, column in keys.items()]
    free = [name for name in outputs.columns if name not in (truth, *keys.values()) and is_numeric(outputs, name)]
    points = [name for name in free if not (_INTERVAL_END.fullmatch(name) or _LEVEL.fullmatch(name))]
    point = decision_column(outputs, points, False, given) or named_like(outputs, ["mean"], among=points)
    point = point or (sole(points) if outputs is not split or "cutoff" in keys else None)
    if point is None:
        raise InputError(
            f"{outputs.name}: which column holds the forecast? Name it with --prediction. {columns_told(outputs)}"
        )
    guess.predictions["label"] = point
    if not given.prediction:
        guess.assumed.append(f"The forecast is column {shown(point)} (--prediction).")
    if quantiles := {level: name for name in free if (level := _level(name, point))}:
        guess.predictions["quantiles"] = dict(sorted(quantiles.items()))
        guess.assumed.append(f"Its quantiles are {listed([*map(shown, quantiles.values())])}.")
    if given.train:
        guess.assumed.append("mase scales by the change from one step to the next. Set `options.season` for a season.")
    return guess


def _level(column: str, point: str) -> str | None:
    if (end := _INTERVAL_END.fullmatch(column)) and end[1] == point:
        half = float(end[3]) / 200
        return f"{0.5 + half if end[2] == 'hi' else 0.5 - half:g}"
    return column if _LEVEL.fullmatch(column) else None
