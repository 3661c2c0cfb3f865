"""What a column's name and its cells suggest. Only `modeleval init` goes by such signs."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from pytest_modeleval.core.errors import listed, shown
from pytest_modeleval.sources.class_scores import by_class
from pytest_modeleval.sources.identity import codes_of
from pytest_modeleval.sources.table import Table
from pytest_modeleval.sources.values.text import folded

TRUTH_NAMES = (
    "label", "y_true", "true_label", "ground_truth", "truth", "target", "actual", "gold", "y", "y_test", "labels",
    "class", "relevance", "grade", "rel", "reference", "ref", "transcript", "ner_tags", "tags", "expected", "observed",
    "references", "answer", "answers", "summary", "translation", "entities", "relevant",
)  # fmt: skip
DECISION_NAMES = (
    "prediction", "predictions", "y_pred", "pred", "preds", "predicted", "y_hat", "hypothesis", "hyp", "forecast",
    "output", "estimate", "completion", "response", "generated_text", "predict", "pred_class", "prediction_label",
    "retrieved",
)  # fmt: skip
NUMBER_NAMES = (
    "probability", "probabilities", "proba", "prob", "probs", "y_prob", "y_proba", "y_score", "p", "logit", "logits",
    "score", "scores", "confidence", "prediction_score",
)  # fmt: skip
# Of texts that a model writes freely, and of what it writes them from.
WRITING_NAMES = (
    "references", "answer", "answers", "summary", "translation", "completion", "response", "generated_text", "prompt",
    "question", "source", "article",
)  # fmt: skip
QUERY_NAMES = ("query_id", "qid", "query", "topic_id")
DOCUMENT_NAMES = ("doc_id", "document_id", "docno", "doc", "document", "item_id", "item", "id")
ID_LIKE = re.compile(r"(.*[\s_.-])?(id|uuid|key)|file_?name|file|path", re.IGNORECASE)
TRUTH_AFFIX = re.compile(r"(true|actual|gold)[\s_.-].+|.+[\s_.-](true|actual|gold)", re.IGNORECASE)
DECISION_AFFIX = re.compile(r"pred(icted|iction)?[\s_.-].+|.+[\s_.-](pred|predicted|prediction|hat)", re.IGNORECASE)
NUMBER_WORD = re.compile(r"prob|score|logit", re.IGNORECASE)
OUTPUT_NUMBER = re.compile(r"^p_|prob(a|s|\b|_)|logit", re.IGNORECASE)
CLASS_PREFIX = re.compile(r"p[_(r\d]|\.pred_", re.IGNORECASE)
MOST_NUMBERED_CLASSES = 20
_SAMPLE = 1000


@dataclass
class Guess:
    """The keys of a spec, and a sentence for each that the user did not give."""

    task: str = ""
    dataset: dict[str, Any] = field(default_factory=dict)
    predictions: dict[str, Any] = field(default_factory=dict)
    options: dict[str, Any] = field(default_factory=dict)
    # The decisions are under a name that the truth might have, so they may be a copy of it.
    may_copy_truth: bool = False
    aggregated: list[str] = field(default_factory=list)
    sliceable: list[str] = field(default_factory=list)
    assumed: list[str] = field(default_factory=list)

    def declare_classes(self, given: list[str] | None) -> None:
        """One alone is the path of a file of classes."""
        if given:
            self.dataset["classes"] = given if len(given) > 1 else given[0]


def plain_name(name: str) -> str:
    return re.sub(r"[\s_.-]", "", folded(name))


def named_like(
    table: Table, names: Sequence[str], but: str | None = None, among: Sequence[str] | None = None
) -> str | None:
    columns = {plain_name(column): column for column in (table.columns if among is None else among) if column != but}
    return next((columns[plain_name(name)] for name in names if plain_name(name) in columns), None)


def sole(columns: Sequence[str]) -> str | None:
    return columns[0] if len(columns) == 1 else None


def is_numeric(table: Table, column: str) -> bool:
    return not table.is_list(column) and bool(np.isfinite(table.raw_numbers([column])).mean() > 0.9)


def is_fractional(table: Table, column: str) -> bool:
    return is_numeric(table, column) and bool(np.nanmax(table.raw_numbers([column]) % 1) > 0)


def holds_fractions(table: Table, column: str) -> bool:
    return bool(by_class(table, column)) or (table.is_list(column) and is_fractional(table.explode(column)[0], column))


def is_unique(table: Table, column: str) -> bool:
    return not table.is_list(column) and len(np.unique(codes_of(table, column))) == len(table)


def is_category(table: Table, column: str) -> bool:
    if table.kind(column) != "text" or table.is_list(column) or is_numeric(table, column):
        return False
    return 1 < len(np.unique(codes_of(table, column))) <= min(20, len(table) // 5)


def first_cells(table: Table, column: str) -> list[str]:
    return table.texts(column, np.arange(min(len(table), _SAMPLE))).tolist()


def columns_told(table: Table) -> str:
    return f"Its columns are {listed([*map(shown, table.columns)], 20)}."


def is_boolean(table: Table, column: str) -> bool:
    return not table.is_list(column) and {cell.lower() for cell in first_cells(table, column)} <= {"true", "false"}
