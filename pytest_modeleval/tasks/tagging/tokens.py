"""Checking that two files of tokens hold the same ones."""

from itertools import zip_longest

import numpy as np

from pytest_modeleval.core.errors import InputError, shown
from pytest_modeleval.sources.table import Table
from pytest_modeleval.tasks.inputs import Inputs
from pytest_modeleval.tasks.sequences import read_texts

TOKENS = "tokens"


def check_token_files(inputs: Inputs) -> None:
    """Two CoNLL files match by position, so only their tokens can show that a sentence was lost or moved."""
    split = inputs.split
    for model in inputs.models:
        if model.in_split and model.spec.label is None and not split.find("prediction"):
            raise InputError(
                f"{split.name}: the last column is the truth, so there are no predictions. Give their `path` under "
                f"`{model.role}`; for a file that ends in the truth and the prediction, write `label: -2` under "
                "`dataset`."
            )
        comparable = all(TOKENS in t.columns and t.kind(TOKENS) == "text" for t in (split, model.table))
        if comparable and not (model.in_split or model.spec.match == "position" or model.table.is_list(TOKENS)):
            _check_tokens(split, model.table, model.role)


def _check_tokens(split: Table, predictions: Table, role: str) -> None:
    shared = min(len(split), len(predictions))
    expected, given = (read_texts(table, TOKENS)[:shared] for table in (split, predictions))
    differing = np.flatnonzero(expected != given).tolist()
    if (row := next((r for r in differing if expected[r].casefold() != given[r].casefold()), None)) is None:
        return
    pairs = enumerate(zip_longest(expected[row].split(" "), given[row].split(" "), fillvalue=""))
    index, tokens = next((i, pair) for i, pair in pairs if pair[0].casefold() != pair[1].casefold())
    places = []
    for table, token in zip((split, predictions), tokens, strict=True):
        entries, lengths = table.explode(TOKENS)
        place = entries.position(int(lengths[:row].sum()) + min(index, int(lengths[row]) - 1))
        places.append(f"{place} {f'has the token {shown(token)}' if token else 'ends the sentence'}")
    raise InputError(
        f"{places[1]}, but {places[0]} (sentence {row + 1:,}). Tag the same tokens in the same order; if they are "
        f"only spelt differently, add `match: position` under `{role}`."
    )
