"""Gate releases on model quality."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pytest_modeleval.errors import InputError
    from pytest_modeleval.evaluation import evaluate
    from pytest_modeleval.results import SpecResult
    from pytest_modeleval.scoring import score
    from pytest_modeleval.user_metrics import metric

__version__ = "0.1.0"
__all__ = ["InputError", "SpecResult", "evaluate", "metric", "score"]

# pytest imports this package in every run, so nothing heavy may load before it is asked for.
_HOMES = {
    "InputError": "errors",
    "SpecResult": "results",
    "evaluate": "evaluation",
    "metric": "user_metrics",
    "score": "scoring",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
