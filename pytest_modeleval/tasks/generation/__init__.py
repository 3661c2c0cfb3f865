"""`generation`: each example has one or several right texts, and a model's text is scored by its overlap with them."""

from collections.abc import Sequence

import numpy as np

from pytest_modeleval.core.arrays import Floats, Ints
from pytest_modeleval.core.figures import ROLES, Difference, Figure, ListedCell, Listing
from pytest_modeleval.core.tokens import ALONE, code_points
from pytest_modeleval.metrics.edits import difference
from pytest_modeleval.metrics.registry import Request
from pytest_modeleval.metrics.sums import Sums
from pytest_modeleval.metrics.translation import BLEU_ORDERS, brevity_penalty
from pytest_modeleval.sources.table import Table
from pytest_modeleval.tasks.base import Examples, Measured, ShownColumns, Task, by_role
from pytest_modeleval.tasks.generation.data import METRICS, GenerationData, bleu_evidence
from pytest_modeleval.tasks.generation.reading import (
    SCRIPTS,
    GenerationOptions,
    GenerationSchema,
    read_examples,
    resolve_texts,
)
from pytest_modeleval.tasks.inputs import Inputs, Survey
from pytest_modeleval.tasks.plots import model_bars

_BANDS = {"0": 0, "up to 0.25": 0.25, "0.25 to 0.5": 0.5, "0.5 to 0.75": 0.75, "0.75 to under 1": 1 - 1e-9, "1": 1}
_SHOWN_CHARACTERS = 400


class Generation(Task[GenerationData, GenerationSchema]):
    name = "generation"
    unit = "example"
    options = GenerationOptions
    metrics = METRICS
    headline = ("bleu", "chrf", "rougeL", "exact_match", "token_f1")
    usual_gates = ("chrf", "rougeL")

    def resolve(self, survey: Survey) -> GenerationSchema:
        return resolve_texts(survey)

    def read(self, inputs: Inputs, schema: GenerationSchema) -> Examples[GenerationData]:
        return read_examples(inputs, schema)

    def gate_fault(self, measured: Measured[GenerationSchema], request: Request) -> str | None:
        tallies = measured.tallies("bleu") if request.metric.evidence is bleu_evidence else []
        if not tallies or tallies[0]["long_enough"].any():
            return None
        return f"No reference has {BLEU_ORDERS} tokens, so even right outputs get a BLEU of 0. Gate token_f1 or chrf."

    def summary(self, examples: Examples[GenerationData]) -> list[Floats]:
        """Each model's weight of examples by band."""
        bands = (np.searchsorted(list(_BANDS.values()), 1 - model.errors()) for model in examples.models)
        return [np.bincount(own, examples.weights, len(_BANDS)) for own in bands]

    def shown(self, table: Table, models: Sequence[GenerationData], rows: Ints, column: int | None) -> ShownColumns:
        described = [model.describe(rows) for model in models]
        marked = by_role([list(map(_marked, *texts)) for texts in described])
        return {"reference": list(map(_abridged, described[0][0])), **marked}

    def figures(self, measured: Measured[GenerationSchema]) -> list[Figure]:
        shares = [weights / weights.sum() for weights in measured.summary()]
        bands = model_bars("Examples by ROUGE-L", "Share", list(_BANDS), shares)
        tallies = measured.tallies("bleu")
        return [bands, _bleu_parts(tallies, measured.schema)] if tallies else [bands]


def _abridged(text: str) -> str:
    return text if len(text) <= _SHOWN_CHARACTERS else text[:_SHOWN_CHARACTERS] + "…"


def _marked(reference: str, output: str) -> Difference:
    return difference(_spaced_out(reference), _spaced_out(output))


def _spaced_out(text: str) -> str:
    """Without spaces a whole sentence would be marked as one word."""
    kinds = SCRIPTS.kinds(code_points(text)).tolist()
    return "".join(f" {own} " if kind == ALONE else own for own, kind in zip(text, kinds, strict=True))


def _bleu_parts(tallies: Sequence[Sums], schema: GenerationSchema) -> Listing:
    """With the settings as sacreBLEU signs them."""
    header = ["Model", *(f"{order + 1}-gram precision" for order in range(BLEU_ORDERS)), "Brevity penalty"]
    rows: list[list[ListedCell]] = []
    for role, sums in zip(ROLES, tallies, strict=False):
        with np.errstate(all="ignore"):
            parts = np.append(sums["matches"] / sums["totals"], brevity_penalty(sums))
        rows.append([role, *(None if np.isnan(part) else part for part in parts.tolist())])
    references = "var" if len(schema.reference_counts) > 1 else min(schema.reference_counts)
    signature = (
        f"nrefs:{references}|case:{'lc' if schema.lowercase else 'mixed'}|eff:no|tok:{schema.tokenize}|smooth:exp"
    )
    return Listing("BLEU in parts", header, rows, len(rows), f"Settings: {signature}")


TASKS = {"generation": Generation()}
