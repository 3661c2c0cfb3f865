"""Which split is judged, which were trained on, and what the baseline inherits."""

from pytest_modeleval.core.errors import shown, suggestion
from pytest_modeleval.spec.document import Document
from pytest_modeleval.spec.model import OUTPUT_KEYS, Predictions, Spec
from pytest_modeleval.spec.source import READING_KEYS


def evaluated_split(spec: Spec, document: Document) -> str:
    splits = spec.dataset.splits
    for name, source in splits.items():
        if source.path is None and source.data is None:
            raise document.error(("dataset", "splits", name), f"the split {shown(name)} lacks the key `path`. Add it.")
    if spec.evaluation and spec.evaluation.split:
        return _known(spec.evaluation.split, spec, document, "evaluation", "split")
    if len(splits) > 1:
        example = "test" if "test" in splits else list(splits)[-1]
        message = f"there are {len(splits)} splits. Say which one is judged, as in `evaluation: {{split: {example}}}`."
        raise document.error(("dataset", "splits"), message)
    return next(iter(splits))


def training_splits(spec: Spec, document: Document, evaluated: str) -> list[str]:
    if spec.training and spec.training.splits:
        return [_known(name, spec, document, "training", "splits") for name in dict.fromkeys(spec.training.splits)]
    return [name for name in spec.dataset.splits if name != evaluated and not name.casefold().startswith("test")]


def compared_models(spec: Spec) -> list[Predictions]:
    """The candidate, then a baseline that has predictions, with the origin or the column keys that it left out."""
    candidate = spec.predictions or Predictions.model_construct()
    baseline = spec.baseline
    if baseline is None or not baseline.has_outputs:
        return [candidate]
    inherited = ["id", "match", "batch_size"]
    if not baseline.has_origin:
        inherited += ["path", "runs", "data", "call", "where", *READING_KEYS]
    if not baseline.named_columns:
        inherited += ["label", "quantiles", *OUTPUT_KEYS]
    update = {key: getattr(candidate, key) for key in inherited if key not in baseline.model_fields_set}
    return [candidate, baseline.model_copy(update=update)]


def _known(name: str, spec: Spec, document: Document, *location: str) -> str:
    if name not in spec.dataset.splits:
        hint = suggestion(name, spec.dataset.splits, "splits")
        raise document.error(location, f"there is no split {shown(name)} under dataset.splits. {hint}")
    return name
