"""What `modeleval init` tells from folders of label maps, and from a detector's results."""

from argparse import Namespace
from collections.abc import Mapping
from pathlib import Path

from pytest_modeleval.cli.signs import Guess
from pytest_modeleval.core.errors import InputError
from pytest_modeleval.sources.opening import Sources
from pytest_modeleval.sources.pictures import MAP_EXTENSIONS
from pytest_modeleval.sources.workspace import Workspace
from pytest_modeleval.spec.model import Dataset, Predictions
from pytest_modeleval.tasks import task_named
from pytest_modeleval.tasks.detection.tables import Options, has_boxes, outlines_in


def are_label_maps(truth: Path, predictions: Path | None) -> bool:
    """Shards of arrays look the same, so only PNG files on one side tell."""
    if predictions is None or not (truth.is_dir() and predictions.is_dir()):
        return False
    suffixes = [{file.suffix.lower() for file in folder.rglob("*")} for folder in (truth, predictions)]
    return all(own & set(MAP_EXTENSIONS) for own in suffixes) and any(".png" in own for own in suffixes)


def guess_iou_type(sources: Mapping[str, dict[str, str]], folder: Path, given: Namespace, guess: Guess) -> None:
    if given.iou_type:
        guess.options["iou_type"] = given.iou_type
    if given.iou_type or task_named(guess.task).options is not Options or "predictions" not in sources:
        return
    dataset = Dataset.model_validate({"splits": {"test": sources["test"]}})
    with Workspace() as workspace:
        opened = Sources(dataset, folder, workspace, [], False)
        source = Predictions.model_validate(sources["predictions"])
        results = opened.open(source, "predictions", opened.format_of(dataset.splits["test"]))
        if not (offered := outlines_in(results)):
            return
        offered = f"bbox or {offered}" if has_boxes(results) else offered
    if " or " in offered:
        raise InputError(f"{results.name} can be judged as {offered}. Say which with --iou-type.")
    guess.options["iou_type"] = offered
    guess.assumed.append(f"{results.name} has no boxes, so it is judged as {offered} (--iou-type).")
