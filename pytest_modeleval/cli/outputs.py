"""Which columns hold a model's outputs, and what their numbers mean."""

import re
from argparse import Namespace
from collections.abc import Sequence
from typing import Any

import numpy as np

from pytest_modeleval.cli.signs import (
    CLASS_PREFIX,
    DECISION_AFFIX,
    DECISION_NAMES,
    ID_LIKE,
    NUMBER_NAMES,
    NUMBER_WORD,
    OUTPUT_NUMBER,
    Guess,
    columns_told,
    holds_fractions,
    is_fractional,
    is_numeric,
    named_like,
    sole,
)
from pytest_modeleval.core.errors import InputError, counted, listed, shown
from pytest_modeleval.sources.class_scores import by_class
from pytest_modeleval.sources.labels import Labels
from pytest_modeleval.sources.table import Table
from pytest_modeleval.sources.values.text import canonical, folded
from pytest_modeleval.spec.section import names_in
from pytest_modeleval.tasks import task_named
from pytest_modeleval.tasks.base import Task
from pytest_modeleval.tasks.classification.resolving import USUAL_PAIRS
from pytest_modeleval.tasks.columns import key_by_name


def decision_column(outputs: Table, free: list[str], apart: bool, given: Namespace) -> str | None:
    """`apart` is for a file of predictions, whose one column holds them whatever its name."""
    if given.prediction:
        return outputs.require(given.prediction, "--prediction")
    affixed = [name for name in free if DECISION_AFFIX.fullmatch(name) and not NUMBER_WORD.search(name)]
    if found := named_like(outputs, DECISION_NAMES, among=free) or sole(affixed):
        return found
    return sole([name for name in free if not ID_LIKE.fullmatch(name)]) if apart else None


def per_class_columns(outputs: Table, free: Sequence[str], classes: Sequence[str]) -> str | list[str] | None:
    """A pattern that has a numeric column for every class; or those columns, if they are headed by the names alone."""
    if len(classes) < 2:
        return None
    first = folded(classes[0])
    columns = set(map(folded, free))
    for column in free:
        for found in re.finditer(re.escape(first), column, re.IGNORECASE):
            before = column[: found.start()]
            after = column[found.end() :]
            if all(folded(before + name + after) in columns for name in classes) and is_numeric(outputs, column):
                return f"{before}*{after}" if before or after else [str(outputs.find(name)) for name in classes]
    return None


def guess_outputs(
    split: Table, truth: str, outputs: Table, decision: str | None, free: list[str], given: Namespace, guess: Guess
) -> None:
    task = task_named(guess.task)
    numbers = _number_columns(split, truth, outputs, decision, free, given, task) if task.takes_scores else None
    decision = None if numbers == decision else decision
    if decision is None and numbers is None:
        raise InputError(
            f"{outputs.name}: which column holds the model's outputs? Name it with --prediction, or give their file "
            f"with --predictions. {columns_told(outputs)}"
        )
    if decision and not outputs.is_array:
        guess.predictions["label"] = decision
        if not given.prediction:
            guess.assumed.append(f"The model's decision is column {shown(decision)} (--prediction).")
    if numbers:
        _numbers(outputs, numbers, given, guess)
    if task.has_positive_class:
        _positive(split.labels(truth), numbers, given, guess)
        if "scores" in guess.predictions and decision is None:
            guess.assumed.append("Scores decide nothing without `options.threshold`, so only their ranking is gated.")
    elif not task.has_queries and _holds_unnamed_numbers(outputs, numbers):
        names = _true_labels(split, truth).names
        if not all(name.isdecimal() for name in names):
            guess.dataset["classes"] = names
            guess.assumed.append(f"Each row's numbers are in the order {listed([*map(shown, names)])}.")


def _number_columns(
    split: Table,
    truth: str,
    outputs: Table,
    decision: str | None,
    free: list[str],
    given: Namespace,
    task: Task[Any, Any],
) -> str | list[str] | None:
    """It is `decision` itself where that turns out to hold numbers."""
    others = [name for name in free if name != decision]
    is_among_features = outputs is split and decision is not None
    # In a split, a column `distance` or `rank` is more likely a feature than a classifier's output.
    usual = (*NUMBER_NAMES, "rank", "distance") if task.has_queries else NUMBER_NAMES
    sign = OUTPUT_NUMBER if is_among_features else re.compile(f"{OUTPUT_NUMBER.pattern}|{NUMBER_WORD.pattern}", re.I)
    lone = named_like(outputs, usual, among=others) or sole([*filter(sign.search, others)])
    if task.has_queries:
        return None if decision and outputs.is_list(decision) else decision or lone
    is_told = given.prediction and given.numbers not in (None, "label_probability")
    if decision and (is_told or is_fractional(outputs, decision) or holds_fractions(outputs, decision)):
        return decision
    if given.prediction and not given.numbers:
        return None
    # Among a split's features, `age_0` and `age_1` are not a model's outputs.
    eligible = [
        name for name in others if not is_among_features or CLASS_PREFIX.match(name) or NUMBER_WORD.search(name)
    ]
    if per_class := per_class_columns(outputs, eligible, _true_labels(split, truth).names):
        return per_class
    takes_one_number = task.has_positive_class or given.numbers
    return lone if lone and (outputs.is_list(lone) or (takes_one_number and is_numeric(outputs, lone))) else None


def _true_labels(split: Table, truth: str) -> Labels:
    return (split.explode(truth)[0] if split.is_list(truth) else split).labels(truth, allow_empty=True)


def _holds_unnamed_numbers(outputs: Table, numbers: str | list[str] | None) -> bool:
    column = outputs.find(numbers) if isinstance(numbers, str) else None
    return bool(column and outputs.is_list(column) and not by_class(outputs, column))


def _numbers(outputs: Table, named: str | list[str], given: Namespace, guess: Guess) -> None:
    where = shown(named) if isinstance(named, str) else counted(len(named), "column")
    where = outputs.name if outputs.is_array else where
    table, pattern = by_class(outputs, named) or (outputs, named)
    key = given.numbers
    if key is None:
        columns = [name for name in table.named(names_in(pattern)) if name != guess.predictions.get("label")]
        key, reason = _meaning(table, columns, where, guess)
        guess.assumed.append(f"The numbers in {where} are {key}{reason} (--numbers).")
    guess.predictions[key] = "*" if outputs.is_array else named


def _meaning(outputs: Table, columns: list[str], where: str, guess: Guess) -> tuple[str, str]:
    """The key for these numbers, and the reason. Where two readings fit, it asks."""
    task = task_named(guess.task)
    values = outputs.matrix(columns)
    is_lone = values.shape[1] == 1
    sums_fit = is_lone or task.label_may_be_columns or np.abs(values.sum(1) - 1).max() <= 0.01
    if not task.has_queries and "logit" in folded(columns[0]):
        return "logits", ", by their name"
    if task.has_queries or values.min() < 0 or values.max() > 1 or not sums_fit:
        return key_by_name(columns[0]) if is_lone else "scores", ": numbers that only rank"
    if not is_lone or values.min() < 0.5:
        return "probabilities", ", since they lie between 0 and 1"
    if "label" in guess.predictions:
        return "label_probability", ", the probability of the predicted class, since they lie between 0.5 and 1"
    raise InputError(
        f"{outputs.name}: the numbers in {where} are all 0.5 or more, as a model's confidence in its own answer is. If "
        "they are that, name the answer's column with --prediction and add --numbers label_probability. If they are "
        "the positive class's, add --numbers probabilities."
    )


def _positive(labels: Labels, numbers: object, given: Namespace, guess: Guess) -> None:
    if given.positive:
        guess.options["positive"] = canonical(given.positive)
    elif not any(set(labels.names) <= set(pair) for pair in USUAL_PAIRS):
        words = re.split(r"[\W_]+", folded(numbers)) if isinstance(numbers, str) else []
        counts = labels.counts()
        named = [name for name in labels.names if folded(name) in (*words, "yes", "y", "positive", "pos")]
        guess.options["positive"] = positive = sole(named) or counts.most_common()[-1][0]
        guess.assumed.append(
            f"The positive class is {shown(positive)}{'' if sole(named) else ', the rarer'} (--positive)."
        )
