"""What the reporting process has heard of each spec, and the results that follow from it."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from pytest_modeleval.core.errors import InputError
from pytest_modeleval.core.files import SPEC_SUFFIXES
from pytest_modeleval.core.guard import DESELECTED, error_check
from pytest_modeleval.core.provenance import Provenance
from pytest_modeleval.core.results import Check, SpecResult, worst
from pytest_modeleval.engine.plan import SUITE
from pytest_modeleval.gates.history import History, HistoryFolder
from pytest_modeleval.gates.snapshot import Draft, write_drafts
from pytest_modeleval.plugin.sender import SpecEvaluation, unpacked

# Per spec, each item's kind, name, line, matrix values and whether it is selected.
# Only builtin types travel between processes.
CollectedItems = dict[str, list[list[Any]]]
NOT_RUN = (
    "Not judged: this item was selected but did not run, as after -x, a crash, --setup-only or a skip mark. To leave "
    "a check out, deselect it with -k or --deselect."
)


class ResultCollector:
    def __init__(self, collected: CollectedItems) -> None:
        self.collected = collected
        self._evaluations: dict[str, SpecEvaluation] = {}
        self._latest: dict[str, SpecEvaluation] = {}
        self._judged: dict[tuple[str, int], Check] = {}

    def read(self, message: dict[str, Any]) -> None:
        """A message brings an evaluation, or says that an item was judged, or both."""
        if "evaluation" in message:
            evaluation = unpacked(message["evaluation"])
            self._evaluations[evaluation.key] = self._latest[evaluation.result.path] = evaluation
        if "index" not in message:
            return
        result = self._evaluations[message["key"]].result
        index = message["index"]
        if "collected" in message:
            self.collected.setdefault(result.path, message["collected"])
        check = result.checks[index]
        earlier = self._judged.get((result.path, index))
        # With `--dist each`, an item is judged once per worker.
        if earlier is None or worst([earlier.outcome, check.outcome]) != earlier.outcome:
            self._judged[result.path, index] = check

    def recall(self, node_ids: Iterable[str]) -> None:
        """List the specs whose workers died before they could tell of them."""
        known = set(self.collected)
        for owner, _, name in (node_id.rpartition("::") for node_id in node_ids):
            file, _, label = owner.partition("::")
            path = f"{file}[{label}]" if label else file
            if file.endswith(SPEC_SUFFIXES) and path not in known:
                kind = "suite" if name == SUITE else "leakage" if name.startswith("leakage[") else "gate"
                self.collected.setdefault(path, []).append(
                    [kind, name[8:-1] if kind == "leakage" else name, None, {"matrix": label} if label else {}, True]
                )

    def results(self) -> list[SpecResult]:
        """By file, and a matrix's specs in the order written."""
        return sorted(
            map(self._result, dict.fromkeys([*self.collected, *self._latest])),
            key=lambda spec: spec.file if spec.matrix else spec.path,
        )

    def _result(self, path: str) -> SpecResult:
        """Only the items that ran have a verdict."""
        result = self._latest[path].result if path in self._latest else SpecResult(path)
        checks = []
        for index, (kind, name, line, matrix, selected) in enumerate(self.collected.get(path, ())):
            result.matrix = matrix
            if (path, index) in self._judged:
                checks.append(self._judged[path, index])
            elif selected:
                checks.append(Check(kind, name, "error", NOT_RUN, line))
            else:
                checks.append(Check(kind, name, "skipped", DESELECTED, line))
        return replace(result, checks=checks + result.checks[len(checks) :], notes=list(result.notes))

    def write_snapshots(self, specs: list[SpecResult], finished: bool) -> list[str]:
        """They wait for the end of the run, when it is known which specs share a file. Returns the problems."""
        problems = []
        due: list[tuple[SpecResult, Draft]] = []
        for spec in (spec for spec in specs if spec.path in self._latest):
            evaluation = self._latest[spec.path]
            holds = spec.outcome not in ("failed", "error")
            if holds and evaluation.result.outcome in ("failed", "error"):
                problems.append(f"{spec.path} has a deselected check that does not hold, so it wrote no snapshot.")
            for draft in evaluation.drafts:
                if holds and finished:
                    due.append((spec, draft))
                else:
                    spec.notes.append(f"{draft.name} was not written, since the run did not judge every check.")
        return problems + [error_check("suite", SUITE, None, error).message for _, error in write_drafts(due)]

    def write_history(self, specs: list[SpecResult], folder: HistoryFolder) -> list[str]:
        """A run with a deselected check that does not hold is recorded as what it was. Returns the problems."""
        provenance = Provenance.of(folder.root)
        try:
            for spec in (spec for spec in specs if spec.path in self._latest):
                History(folder, spec).add(worst([spec.outcome, self._latest[spec.path].result.outcome]), provenance)
        except InputError as error:
            return [str(error)]
        return []
