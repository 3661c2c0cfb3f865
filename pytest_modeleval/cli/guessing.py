"""What the columns of a user's files most likely mean. Only `modeleval init` guesses, and it says what it assumed."""

import re
from argparse import Namespace
from collections.abc import Sequence

import numpy as np

from pytest_modeleval.cli.outputs import decision_column, guess_outputs, per_class_columns
from pytest_modeleval.cli.series import forecast_keys, guess_forecast, has_forecast_keys
from pytest_modeleval.cli.signs import (
    DOCUMENT_NAMES,
    ID_LIKE,
    MOST_NUMBERED_CLASSES,
    NUMBER_NAMES,
    QUERY_NAMES,
    TRUTH_AFFIX,
    TRUTH_NAMES,
    WRITING_NAMES,
    Guess,
    columns_told,
    first_cells,
    is_boolean,
    is_category,
    is_fractional,
    is_numeric,
    is_unique,
    named_like,
    plain_name,
    sole,
)
from pytest_modeleval.core.errors import InputError, listed, shown
from pytest_modeleval.sources.identity import codes_of
from pytest_modeleval.sources.table import Table
from pytest_modeleval.sources.values.text import canonical, folded
from pytest_modeleval.tasks import task_named
from pytest_modeleval.tasks.tagging.spans import SPANS

_END_KEY = re.compile(r"""['"]end(_\w+)?['"]""")
_OF_RETRIEVAL = re.compile("relevant|retriev|rank|recommend", re.IGNORECASE)


def guessed(split: Table, outputs: Table, given: Namespace, is_copy: bool = False) -> Guess:
    """`outputs` is the split itself without a file of predictions. With `is_copy`, their `label` repeats the truth."""
    guess = Guess()
    named = task_named(given.task) if given.task else None
    if named and not named.needs_truth:
        return _of_values(split, outputs, Guess(named.name))
    truth = _truth(split, outputs, given, guess)
    is_forecast = named.has_series if named else has_forecast_keys(split) and is_numeric(split, truth)
    if is_forecast:
        guess.task = "forecasting"
        if not named:
            guess.assumed.append("The task is forecasting (--task).")
        return guess_forecast(split, truth, outputs, given, guess)
    query = named_like(split, QUERY_NAMES, truth) if named is None or named.has_queries else None
    free = [column for column in outputs.columns if outputs is not split or column != truth]
    is_ranking = (named and named.has_queries) or (
        query is not None and is_numeric(split, truth) and not is_unique(split, query)
    )
    if is_ranking and not split.is_list(truth):
        _ranking_keys(split, query, guess)
    else:
        _id(split, outputs, [truth, given.prediction], guess)
    keys = {folded(name) for name in (guess.dataset.get("id"), guess.dataset.get("query")) if name}
    free = [column for column in free if folded(column) not in keys]
    decision = decision_column(outputs, free, outputs is not split, given)
    if decision is None and not (is_ranking or is_copy):
        # A pipeline calls its decision `label`.
        decision = named_like(outputs, ["label"], among=free)
        guess.may_copy_truth = decision is not None
    guess.task = given.task or ("ranking" if is_ranking else _task(split, truth, outputs, decision, free))
    if not given.task:
        other = "; for texts that may be worded freely, --task generation" * (guess.task == "transcription")
        guess.assumed.append(f"The task is {guess.task} (--task{other}).")
    guess_outputs(split, truth, outputs, decision, free, given, guess)
    if decision and not task_named(guess.task).has_constant and _is_constant(outputs, decision):
        raise InputError(
            f"{outputs.name}: column {shown(decision)} holds one constant answer. Check --prediction. Nothing was "
            "written, since gates at its values would protect nothing."
        )
    guess.declare_classes(given.classes)
    used = {truth, *keys, decision}
    guess.sliceable = [column for column in split.columns[:50] if column not in used and is_category(split, column)]
    return guess


def _truth(split: Table, outputs: Table, given: Namespace, guess: Guess) -> str:
    column = split.require(given.label, "--label") if given.label else _likely_truth(split, outputs, given)
    if column is None:
        raise InputError(
            f"{split.name}: which column is the truth? Name it with --label. For a log of scores add --task values, "
            f"and for a mapping of queries, --task ranking. {columns_told(split)}"
        )
    if not split.is_array:
        guess.dataset["label"] = column
        if not given.label:
            guess.assumed.append(f"The truth is column {shown(column)} (--label).")
    return column


def _likely_truth(split: Table, outputs: Table, given: Namespace) -> str | None:
    """By its name; or as the one column that is left, that the predictions are named after, or with their classes."""
    apart = outputs is not split
    decision = decision_column(outputs, outputs.columns, apart, given)
    taken = [] if apart else [decision, named_like(split, NUMBER_NAMES)]
    taken += forecast_keys(split).values() if has_forecast_keys(split) else ()
    others = [name for name in split.columns if name not in taken and not ID_LIKE.fullmatch(name)]
    like_truth = [
        name for name in others if named_like(split, TRUTH_NAMES, among=[name]) or TRUTH_AFFIX.fullmatch(name)
    ]
    if len({tuple(first_cells(split, name)) for name in like_truth}) > 1:
        raise InputError(
            f"{split.name}: {listed([*map(shown, like_truth)])} could each be the truth. Name it with --label."
        )
    echo = plain_name(re.sub(r"(?i)pred(icted|iction)?", "", decision or ""))
    found = (
        named_like(split, TRUTH_NAMES, among=others)
        or sole([*filter(TRUTH_AFFIX.fullmatch, others)])
        or sole(others)
        or sole([name for name in others if plain_name(name) == echo])
    )
    if found or decision is None or not (predicted := _few_values(outputs, decision)):
        return found
    return sole([name for name in others[:100] if predicted <= _few_values(split, name)])


def _few_values(table: Table, column: str) -> set[str]:
    """Empty for a column with too many values to be classes."""
    values = set(map(canonical, first_cells(table, column)))
    return values if len(values) <= MOST_NUMBERED_CLASSES else set()


def _id(split: Table, outputs: Table, taken: Sequence[str | None], guess: Guess) -> None:
    candidates = [column for column in split.columns if column not in taken]
    named = sorted(filter(ID_LIKE.fullmatch, candidates), key=lambda column: outputs.find(column) is None)
    shared = [c for c in candidates if outputs is not split and outputs.find(c) and not is_fractional(split, c)]
    column = split.find("id") or next((c for c in (*named, *shared) if is_unique(split, c)), None)
    if column:
        guess.dataset["id"] = column
        guess.assumed.append(f"Column {shown(column)} identifies each example.")
    if outputs is split or (column and outputs.find(column)):
        return
    own = sole([name for name in outputs.columns if ID_LIKE.fullmatch(name)])
    if column and own:
        guess.predictions["id"] = own
        guess.assumed.append(f"Column {shown(own)} of {outputs.name} holds those ids.")
        return
    if column and not outputs.is_array:
        guess.predictions["match"] = "position"
    guess.assumed.append(f"The rows of {outputs.name} are in the order of {split.name}, since they share no ids.")


def _ranking_keys(split: Table, query: str | None, guess: Guess) -> None:
    if query is None:
        raise InputError(f"{split.name} has no column of queries. Name it `query_id`. {columns_told(split)}")
    guess.dataset["query"] = query
    guess.assumed.append(f"Column {shown(query)} is the query.")
    if document := named_like(split, DOCUMENT_NAMES):
        guess.dataset["id"] = document
        guess.assumed.append(f"Column {shown(document)} is the document.")


def _task(split: Table, truth: str, outputs: Table, decision: str | None, free: list[str]) -> str:
    cells = first_cells(split, truth)
    if any(re.search(r"(^|[\s\[,'\"])B-\w", cell) and re.search(r"[\s,]", cell) for cell in cells):
        return "tagging"
    if any(SPANS.match(cell) and (_END_KEY.search(cell) or "{" not in cell) for cell in cells):
        return "tagging"
    is_writing = any(named_like(table, WRITING_NAMES) for table in (split, outputs))
    if split.is_list(truth) and is_writing and decision and _holds_single_texts(outputs, decision):
        return "generation"
    if split.is_list(truth) and _OF_RETRIEVAL.search(f"{truth} {decision}"):
        return "ranking"
    if split.is_list(truth):
        return "tagging" if "tag" in folded(truth) and split.find("tokens") else "multilabel"
    distinct = len(np.unique(codes_of(split, truth)))
    if distinct <= 2:
        return "binary"
    if is_numeric(split, truth):
        if per_class_columns(outputs, free, split.labels(truth, allow_empty=True).names if distinct <= 1000 else []):
            return "multiclass"
        many = distinct > MOST_NUMBERED_CLASSES and distinct > len(split) / 3
        real = is_fractional(split, truth) or (decision is not None and is_fractional(outputs, decision))
        return "regression" if many or real else "multiclass"
    is_prose = np.mean([" " in cell for cell in cells]) > 0.5 and len(set(cells)) > 0.8 * len(cells)
    if is_writing and (is_prose or distinct > max(MOST_NUMBERED_CLASSES, len(split) / 2)):
        return "generation"
    return "transcription" if is_prose else "multiclass"


def _of_values(split: Table, outputs: Table, guess: Guess) -> Guess:
    _id(split, outputs, [], guess)
    columns = [column for column in outputs.columns if not ID_LIKE.fullmatch(column)]
    guess.aggregated = [column for column in columns if is_numeric(outputs, column) or is_boolean(outputs, column)][:10]
    if not guess.aggregated:
        raise InputError(f"{outputs.name} has no column of numbers to aggregate. {columns_told(outputs)}")
    return guess


def _holds_single_texts(table: Table, column: str) -> bool:
    return not table.is_list(column) and not is_numeric(table, column)


def _is_constant(table: Table, column: str) -> bool:
    return len(table) > 1 and len(set(first_cells(table, column))) == 1 and len(set(table.texts(column))) == 1
