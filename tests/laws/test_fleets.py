"""Several runs, and a matrix over shared files, give what the single specs give."""

from statistics import fmean

import pytest

from pytest_modeleval import evaluate, evaluate_matrix
from tests.laws.files import FORMATS, WRITERS, Project
from tests.laws.support import assert_same, evaluated, every_task, seeds

pytestmark = every_task


def with_runs(project, folder):
    """The spec, and three runs for its baseline: its own, the candidate's outputs, and its own again."""
    spec = project.spec(folder, "jsonl")
    runs = [folder / f"seed-{number}.jsonl" for number in range(3)]
    for file, role in zip(runs, ("baseline", "predictions", "baseline"), strict=True):
        WRITERS["jsonl"](file, project.tables[role], 0)
    keys = {key: value for key, value in (spec["predictions"] | spec["baseline"]).items() if key != "path"}
    return spec, keys | {"runs": str(folder / "seed-*.jsonl")}


@seeds(cost=30)
def test_a_model_of_several_runs_has_their_mean_in_any_batching(task, tmp_path, seed):
    project = Project(task, seed)
    spec, runs = with_runs(project, tmp_path)
    single = evaluated(spec)
    several = evaluated(spec | {"baseline": runs})
    compared = [row for row in single.metrics if None not in (row.value, row.baseline)]
    assert compared
    for row in compared:
        found = several.find(row.metric, row.class_name, **row.slice)
        assert found.baseline_runs == pytest.approx([row.baseline, row.value, row.baseline])
        if single.directions.get(row.metric) != "zero":
            assert found.baseline == pytest.approx(fmean(found.baseline_runs))
    assert any(finding.over_runs for check in several.checks for finding in check.findings)
    assert_same(evaluate(spec | {"baseline": runs}, batch_rows=project.batch_rows(3)), several)


@seeds(cost=30)
def test_a_snapshot_keeps_each_run(task, tmp_path, seed):
    project = Project(task, seed)
    del project.tables["train"]
    project.gates = [gate for gate in project.gates if "max_regression" in gate]
    spec, runs = with_runs(project, tmp_path)
    stored = spec | {"baseline": {"snapshot": str(tmp_path / "baseline.json")}}
    stored["metrics"] = [request.name for request in project.sample.requests_of_one_model()]
    taken = evaluated(stored | {"predictions": runs}, update_baseline=True)
    assert taken.outcome == "passed"
    findings = [finding for check in evaluated(stored).checks for finding in check.findings]
    assert findings
    for finding in findings:
        assert finding.measured.baseline_runs == pytest.approx(taken.find(finding.measured.metric).runs)
        assert finding.over_runs and 0 <= finding.p_value <= 1


@seeds(cost=30)
def test_the_specs_of_a_matrix_share_files_and_nothing_else(task, tmp_path, seed):
    project = Project(task, seed)
    spec = project.spec(tmp_path, project.random.choice(FORMATS))
    levels = ["0.9", "0.95", "0.99"]
    results = evaluate_matrix(spec | {"matrix": {"level": levels}, "confidence": "${level}"})
    assert [result.path for result in results] == [f"<spec>[{level}]" for level in levels]
    assert_same(results[-1], evaluated(spec | {"confidence": 0.99}))
