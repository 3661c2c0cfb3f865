"""Gate releases on model quality."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from pytest_modeleval.core.version import __version__ as __version__

if TYPE_CHECKING:
    from pytest_modeleval.api import evaluate, evaluate_matrix, score
    from pytest_modeleval.core.errors import InputError
    from pytest_modeleval.core.results import SpecResult
    from pytest_modeleval.metrics.user_metrics import metric

__all__ = ["InputError", "SpecResult", "evaluate", "evaluate_matrix", "metric", "score"]

# pytest imports this package in every run, so nothing heavy may load before it is asked for.
_HOMES = {
    "InputError": "core.errors",
    "SpecResult": "core.results",
    "evaluate": "api",
    "evaluate_matrix": "api",
    "metric": "metrics.user_metrics",
    "score": "api",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
