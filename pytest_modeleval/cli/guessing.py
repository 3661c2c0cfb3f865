"""What the columns of a user's files most likely mean. Only `modeleval init` guesses, and it says what it assumed."""

import re
from argparse import Namespace
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from pytest_modeleval.core.errors import InputError, counted, listed, shown
from pytest_modeleval.sources.identity import codes_of
from pytest_modeleval.sources.labels import Labels
from pytest_modeleval.sources.table import Table
from pytest_modeleval.sources.values.text import canonical, folded
from pytest_modeleval.tasks import task_named
from pytest_modeleval.tasks.classification.resolving import USUAL_PAIRS
from pytest_modeleval.tasks.columns import key_by_name

TRUTH_NAMES = (
    "label", "y_true", "true_label", "ground_truth", "truth", "target", "actual", "gold", "y", "y_test", "labels",
    "class", "relevance", "grade", "rel", "reference", "ref", "transcript", "ner_tags", "tags", "expected", "observed",
)  # fmt: skip
DECISION_NAMES = (
    "prediction", "predictions", "y_pred", "pred", "preds", "predicted", "y_hat", "hypothesis", "hyp", "forecast",
    "output", "estimate",
)  # fmt: skip
NUMBER_NAMES = (
    "probability", "probabilities", "proba", "prob", "probs", "y_prob", "y_proba", "y_score", "p", "logit", "logits",
    "score", "scores",
)  # fmt: skip
_QUERY_NAMES = ("query_id", "qid", "query", "topic_id")
_DOCUMENT_NAMES = ("doc_id", "document_id", "docno", "doc", "document", "item_id", "item", "id")
_ID = re.compile(r"(.*[\s_.-])?(id|uuid|key)|file_?name|file|path", re.IGNORECASE)
_TRUTH_AFFIX = re.compile(r"(true|actual|gold)[\s_.-].+|.+[\s_.-](true|actual|gold)", re.IGNORECASE)
_DECISION_AFFIX = re.compile(r"pred(icted|iction)?[\s_.-].+|.+[\s_.-](pred|predicted|prediction|hat)", re.IGNORECASE)
_NUMBER_WORD = re.compile(r"prob|score|logit", re.IGNORECASE)
_OUTPUT_NUMBER = re.compile(r"^p_|prob(a|s|\b|_)|logit", re.IGNORECASE)
_MOST_NUMBERED_CLASSES = 20
_SAMPLE = 1000


@dataclass
class Guess:
    """The keys of a spec, and a sentence for each that the user did not give."""

    task: str = ""
    dataset: dict[str, Any] = field(default_factory=dict)
    predictions: dict[str, Any] = field(default_factory=dict)
    options: dict[str, Any] = field(default_factory=dict)
    aggregated: list[str] = field(default_factory=list)
    sliceable: list[str] = field(default_factory=list)
    assumed: list[str] = field(default_factory=list)


def guessed(split: Table, outputs: Table, given: Namespace) -> Guess:
    """`outputs` is the split itself without a file of predictions."""
    guess = Guess()
    named = task_named(given.task) if given.task else None
    if named and not named.needs_truth:
        return _of_values(split, outputs, Guess(named.name))
    truth = _truth(split, outputs, given, guess)
    query = _named(split, _QUERY_NAMES, truth) if named is None or named.has_queries else None
    free = [column for column in outputs.columns if outputs is not split or column != truth]
    is_ranking = (named and named.has_queries) or (
        query is not None and _is_numeric(split, truth) and not _is_unique(split, query)
    )
    if is_ranking:
        _ranking_keys(split, query, guess)
    else:
        _id(split, outputs, [truth, given.prediction], guess)
    keys = {folded(name) for name in (guess.dataset.get("id"), guess.dataset.get("query")) if name}
    free = [column for column in free if folded(column) not in keys]
    decision = _decision(outputs, free, outputs is not split, given)
    guess.task = given.task or ("ranking" if is_ranking else _task(split, truth, outputs, decision, free))
    if not given.task:
        guess.assumed.append(f"The task is {guess.task} (--task).")
    _outputs(split, truth, outputs, decision, free, given, guess)
    used = {truth, *keys, decision}
    guess.sliceable = [column for column in split.columns[:50] if column not in used and _is_category(split, column)]
    return guess


def _plain(name: str) -> str:
    return re.sub(r"[\s_.-]", "", folded(name))


def _named(
    table: Table, names: Sequence[str], but: str | None = None, among: Sequence[str] | None = None
) -> str | None:
    columns = {_plain(column): column for column in (table.columns if among is None else among) if column != but}
    return next((columns[_plain(name)] for name in names if _plain(name) in columns), None)


def _only(columns: Sequence[str]) -> str | None:
    return columns[0] if len(columns) == 1 else None


def _is_numeric(table: Table, column: str) -> bool:
    return not table.is_list(column) and bool(np.isfinite(table.raw_numbers([column])).mean() > 0.9)


def _is_fractional(table: Table, column: str) -> bool:
    return _is_numeric(table, column) and bool(np.nanmax(table.raw_numbers([column]) % 1) > 0)


def _is_unique(table: Table, column: str) -> bool:
    return not table.is_list(column) and len(np.unique(codes_of(table, column))) == len(table)


def _is_category(table: Table, column: str) -> bool:
    if table.kind(column) != "text" or table.is_list(column) or _is_numeric(table, column):
        return False
    return 1 < len(np.unique(codes_of(table, column))) <= min(20, len(table) // 5)


def _sample(table: Table, column: str) -> list[str]:
    return table.texts(column, np.arange(min(len(table), _SAMPLE))).tolist()


def _columns(table: Table) -> str:
    return f"Its columns are {listed([*map(shown, table.columns)], 20)}."


def _truth(split: Table, outputs: Table, given: Namespace, guess: Guess) -> str:
    column = split.require(given.label, "--label") if given.label else _likely_truth(split, outputs, given)
    if column is None:
        raise InputError(f"{split.name}: which column is the truth? Name it with --label. {_columns(split)}")
    if not split.is_array:
        guess.dataset["label"] = column
        if not given.label:
            guess.assumed.append(f"The truth is column {shown(column)} (--label).")
    return column


def _likely_truth(split: Table, outputs: Table, given: Namespace) -> str | None:
    """By its name; or as the one column that is left, that the predictions are named after, or with their classes."""
    apart = outputs is not split
    decision = _decision(outputs, outputs.columns, apart, given)
    taken = [] if apart else [decision, _named(split, NUMBER_NAMES)]
    others = [name for name in split.columns if name not in taken and not _ID.fullmatch(name)]
    echo = _plain(re.sub(r"(?i)pred(icted|iction)?", "", decision or ""))
    found = (
        _named(split, TRUTH_NAMES, among=others)
        or _only([*filter(_TRUTH_AFFIX.fullmatch, others)])
        or _only(others)
        or _only([name for name in others if _plain(name) == echo])
    )
    if found or decision is None or not (predicted := _few_values(outputs, decision)):
        return found
    return _only([name for name in others[:100] if predicted <= _few_values(split, name)])


def _few_values(table: Table, column: str) -> set[str]:
    """Empty for a column with too many values to be classes."""
    values = set(map(canonical, _sample(table, column)))
    return values if len(values) <= _MOST_NUMBERED_CLASSES else set()


def _id(split: Table, outputs: Table, taken: Sequence[str | None], guess: Guess) -> None:
    candidates = [column for column in split.columns if column not in taken]
    named = sorted(filter(_ID.fullmatch, candidates), key=lambda column: outputs.find(column) is None)
    shared = [c for c in candidates if outputs is not split and outputs.find(c) and not _is_fractional(split, c)]
    column = split.find("id") or next((c for c in (*named, *shared) if _is_unique(split, c)), None)
    if column:
        guess.dataset["id"] = column
        guess.assumed.append(f"Column {shown(column)} identifies each example.")
    if outputs is split or (column and outputs.find(column)):
        return
    own = _only([name for name in outputs.columns if _ID.fullmatch(name)])
    if column and own:
        guess.predictions["id"] = own
        guess.assumed.append(f"Column {shown(own)} of {outputs.name} holds those ids.")
        return
    if column and not outputs.is_array:
        guess.predictions["match"] = "position"
    guess.assumed.append(f"The rows of {outputs.name} are in the order of {split.name}, since they share no ids.")


def _ranking_keys(split: Table, query: str | None, guess: Guess) -> None:
    if query is None:
        raise InputError(f"{split.name} has no column of queries. Name it `query_id`. {_columns(split)}")
    guess.dataset["query"] = query
    guess.assumed.append(f"Column {shown(query)} is the query.")
    if document := _named(split, _DOCUMENT_NAMES):
        guess.dataset["id"] = document
        guess.assumed.append(f"Column {shown(document)} is the document.")


def _decision(outputs: Table, free: list[str], apart: bool, given: Namespace) -> str | None:
    """`apart` is for a file of predictions, whose one column holds them whatever its name."""
    if given.prediction:
        return outputs.require(given.prediction, "--prediction")
    affixed = [name for name in free if _DECISION_AFFIX.fullmatch(name) and not _NUMBER_WORD.search(name)]
    if found := _named(outputs, DECISION_NAMES, among=free) or _only(affixed):
        return found
    return _only([name for name in free if not _ID.fullmatch(name)]) if apart else None


def _task(split: Table, truth: str, outputs: Table, decision: str | None, free: list[str]) -> str:
    cells = _sample(split, truth)
    if any(re.search(r"(^|[\s\[,'\"])B-\w", cell) and re.search(r"[\s,]", cell) for cell in cells):
        return "tagging"
    if split.is_list(truth):
        return "tagging" if "tag" in folded(truth) and split.find("tokens") else "multilabel"
    distinct = len(np.unique(codes_of(split, truth)))
    if distinct <= 2:
        return "binary"
    if _is_numeric(split, truth):
        if _per_class(outputs, free, split.labels(truth, allow_empty=True).names if distinct <= 1000 else []):
            return "multiclass"
        many = distinct > _MOST_NUMBERED_CLASSES and distinct > len(split) / 3
        real = _is_fractional(split, truth) or (decision is not None and _is_fractional(outputs, decision))
        return "regression" if many or real else "multiclass"
    is_prose = np.mean([" " in cell for cell in cells]) > 0.5 and len(set(cells)) > 0.8 * len(cells)
    return "transcription" if is_prose else "multiclass"


def _per_class(outputs: Table, free: Sequence[str], classes: Sequence[str]) -> str | list[str] | None:
    """A pattern that has a numeric column for every class; or those columns, if they are headed by the names alone."""
    if len(classes) < 2:
        return None
    first = folded(classes[0])
    columns = set(map(folded, free))
    for column in free:
        for found in re.finditer(re.escape(first), column, re.IGNORECASE):
            before = column[: found.start()]
            after = column[found.end() :]
            if all(folded(before + name + after) in columns for name in classes) and _is_numeric(outputs, column):
                return f"{before}*{after}" if before or after else [str(outputs.find(name)) for name in classes]
    return None


def _outputs(
    split: Table, truth: str, outputs: Table, decision: str | None, free: list[str], given: Namespace, guess: Guess
) -> None:
    numbers: str | list[str] | None = None
    task = task_named(guess.task)
    if task.takes_scores:
        others = [name for name in free if name != decision]
        # In a split, a column `distance` or `rank` is more likely a feature than a classifier's output.
        usual = (*NUMBER_NAMES, "rank", "distance") if task.has_queries else NUMBER_NAMES
        lone = _named(outputs, usual, among=others) or _only(
            [
                name
                for name in others
                if _OUTPUT_NUMBER.search(name) or (_NUMBER_WORD.search(name) and not (decision and outputs is split))
            ]
        )
        if task.has_queries:
            numbers = decision or lone
            decision = None
        elif decision and (_is_fractional(outputs, decision) or _holds_fractions(outputs, decision)):
            numbers = decision
            decision = None
        elif not given.prediction:
            labels = (split.explode(truth)[0] if split.is_list(truth) else split).labels(truth, allow_empty=True)
            # Among a split's features, `age_0` and `age_1` are not a model's outputs.
            eligible = [
                c
                for c in others
                if outputs is not split or not decision or re.match("(?i)p[_(r]", c) or _NUMBER_WORD.search(c)
            ]
            numbers = _per_class(outputs, eligible, labels.names)
            if (
                not numbers
                and lone
                and (outputs.is_list(lone) or (task.has_positive_class and _is_numeric(outputs, lone)))
            ):
                numbers = lone
    if decision is None and numbers is None:
        raise InputError(
            f"{outputs.name}: which column holds the model's outputs? Name it with --prediction, or give their file "
            f"with --predictions. {_columns(outputs)}"
        )
    if decision and not outputs.is_array:
        guess.predictions["label"] = decision
        if not given.prediction:
            guess.assumed.append(f"The model's decision is column {shown(decision)} (--prediction).")
    if numbers:
        _numbers(outputs, numbers, guess)
    if task.has_positive_class:
        _positive(split.labels(truth), numbers, given, guess)
        if "scores" in guess.predictions and decision is None:
            guess.assumed.append("Scores decide nothing without `options.threshold`, so only their ranking is gated.")
    elif isinstance(numbers, str) and outputs.find(numbers) and not task.has_queries:
        names = (split.explode(truth)[0] if split.is_list(truth) else split).labels(truth).names
        if not all(name.isdecimal() for name in names):
            guess.dataset["classes"] = names
            guess.assumed.append(f"Each row's numbers are in the order {listed([*map(shown, names)])}.")


def _holds_fractions(table: Table, column: str) -> bool:
    return table.is_list(column) and _is_fractional(table.explode(column)[0], column)


def _numbers(outputs: Table, named: str | list[str], guess: Guess) -> None:
    columns = named if isinstance(named, list) else [named] if outputs.find(named) else list(outputs.matching(named))
    task = task_named(guess.task)
    values = outputs.matrix(columns)
    sums_fit = values.shape[1] == 1 or task.label_may_be_columns or np.abs(values.sum(1) - 1).max() <= 0.01
    if not task.has_queries and "logit" in folded(columns[0]):
        key = "logits"
        reason = ", by their name"
    elif not task.has_queries and values.min() >= 0 and values.max() <= 1 and sums_fit:
        key = "probabilities"
        reason = ", since they lie between 0 and 1"
        if "label" in guess.predictions and values.shape[1] == 1 and values.min() >= 0.5:
            key = "label_probability"
            reason = ", the probability of the predicted class, since they lie between 0.5 and 1"
    else:
        key = key_by_name(named if isinstance(named, str) else named[0])
        reason = ": numbers that only rank"
    guess.predictions[key] = "*" if outputs.is_array else named
    where = (
        outputs.name if outputs.is_array else shown(named) if isinstance(named, str) else counted(len(named), "column")
    )
    guess.assumed.append(f"The numbers in {where} are {key}{reason}.")


def _positive(labels: Labels, numbers: object, given: Namespace, guess: Guess) -> None:
    if given.positive:
        guess.options["positive"] = canonical(given.positive)
    elif not any(set(labels.names) <= set(pair) for pair in USUAL_PAIRS):
        words = re.split(r"[\W_]+", folded(numbers)) if isinstance(numbers, str) else []
        counts = labels.counts()
        named = [name for name in labels.names if folded(name) in (*words, "yes", "y", "positive", "pos")]
        guess.options["positive"] = positive = _only(named) or counts.most_common()[-1][0]
        guess.assumed.append(
            f"The positive class is {shown(positive)}{'' if _only(named) else ', the rarer'} (--positive)."
        )


def _of_values(split: Table, outputs: Table, guess: Guess) -> Guess:
    _id(split, outputs, [], guess)
    guess.aggregated = [c for c in outputs.columns if not _ID.fullmatch(c) and _is_numeric(outputs, c)][:10]
    if not guess.aggregated:
        raise InputError(f"{outputs.name} has no column of numbers to aggregate. {_columns(outputs)}")
    return guess
