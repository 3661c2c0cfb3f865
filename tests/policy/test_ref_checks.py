"""Easing fails the run if the model needed it, and only warns if it did not."""

import shutil
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
import yaml

from pytest_modeleval.pipeline import running
from tests.conftest import write_files
from tests.policy import support
from tests.policy.support import Repository, policy
from tests.recipes.files import saved

ROWS = range(40)
SPEC = """
task: binary
dataset: {splits: {train: train.csv, extra: extra.csv, test: test.csv}}
evaluation: {split: test}
predictions: new.csv
baseline: old.csv
gates: [{metric: accuracy, min: 0.9}]
"""
SPLITS = "splits: {train: train.csv, extra: extra.csv, test: test.csv}"
RELATIVE = "gates: [{metric: accuracy, max_regression: 0}]\n"
SIGNIFICANT = "gates: [{metric: accuracy, max_regression: 0, fail_when: significant}]\n"
SCORED = "predictions: {path: p.csv, probabilities: p}\nbaseline: {path: old.csv, label: prediction}"
BY_AGE = "gates: [{metric: accuracy, min: 0.7, slice: age}]\n"
BY_SITE = "gates: [{metric: accuracy, min: 0.7, slice: site}]\n"


def examples(rows, patient=lambda row: row, site=lambda row: "north" if row < 10 else "south"):
    lines = (f"scan_{row:04},patient_{patient(row):03},{site(row)},{20 + row},{row % 2}\n" for row in rows)
    return "id,patient,site,age,label\n" + "".join(lines)


def predictions(wrong=0, rows=ROWS):
    return "id,prediction\n" + "".join(f"scan_{row:04},{(row + (row < wrong)) % 2}\n" for row in rows)


def probabilities(of_negatives):
    return "id,p\n" + "".join(f"scan_{row:04},{0.9 if row % 2 else of_negatives}\n" for row in ROWS)


def spec(change=""):
    tree = yaml.load(SPEC, yaml.BaseLoader) | (yaml.load(change, yaml.BaseLoader) or {})
    return {"m.eval.yaml": yaml.dump(tree)}


FILES = {
    "test.csv": examples(ROWS),
    "train.csv": examples(range(100, 140)),
    "extra.csv": examples(range(200, 240)),
    "new.csv": predictions(),
    "old.csv": predictions(),
    "p.csv": probabilities(0.1),
}
WORSE = {"new.csv": predictions(wrong=8)}
LEAKING = {"extra.csv": examples([3, *range(200, 240)])}
OFF = "id: false, duplicates: false"


@pytest.mark.parametrize(
    ("before", "easing", "harm"),
    [
        ("", spec("gates: []"), WORSE),
        ("", spec("gates: [{metric: accuracy, min: 0.5}]"), WORSE),
        ("", spec("gates: [{metric: accuracy, min: 0.9, severity: warn}]"), WORSE),
        ("", spec("gates: [{metric: accuracy, min: 0.9, fail_when: significant}]"), {"new.csv": predictions(5)}),
        ("", spec("gates: [{metric: accuracy, min: 0.9, where: {site: south}}]"), WORSE),
        ("", {"m.eval.yaml": f"dataset: {{{SPLITS}}}\nevaluation: {{split: test}}"}, WORSE),
        ("", spec(f"dataset: {{{SPLITS.replace('test.csv', '{path: test.csv, where: {site: south}}')}}}"), WORSE),
        ("", spec("predictions: old.csv"), WORSE),
        ("", spec("predictions: v2.csv\ngates: []") | {"v2.csv": predictions()}, {"v2.csv": predictions(8)}),
        ("", {"test.csv": examples(range(8, 40))}, WORSE),
        (BY_SITE, spec(BY_SITE.replace("site", "site, min_support: 11")), WORSE),
        (BY_SITE, {"test.csv": examples(ROWS, site=lambda row: "north")}, WORSE),
        (BY_AGE + "bins: {age: [30]}", spec(BY_AGE + "bins: {age: [55]}"), WORSE),
        (RELATIVE, spec(RELATIVE + "baseline: weak.csv") | {"weak.csv": predictions(20)}, WORSE),
        (SIGNIFICANT, spec(SIGNIFICANT + "confidence: 0.9999"), WORSE),
        (
            SIGNIFICANT + f"dataset: {{{SPLITS}, group: patient}}",
            {"test.csv": examples(ROWS, patient=lambda row: row // 4)},
            WORSE,
        ),
        ("", spec("training: {splits: [train]}"), LEAKING),
        ("", spec(f"leakage: {{{OFF}}}"), LEAKING),
        ("", spec("leakage: {id: {max_rate: 0.1}, duplicates: {max_rate: 0.1}}"), LEAKING),
    ],
)
def test_easing_fails_only_if_the_model_needed_it(repository, before, easing, harm):
    repository.commit(FILES | spec(before))
    assert repository.review(easing).outcome == "warned"
    result = repository.review(harm)
    assert {check.kind for check in result.checks if check.outcome in ("failed", "error")} == {"policy"}
    assert "which the model fails" in policy(result) and "--model-eval-accept-loosened" in policy(result)
    assert repository.review(accept_loosened=True).outcome == "warned"


def test_a_retrained_model_may_come_with_another_threshold(repository):
    repository.commit(FILES | spec(SCORED))
    retrained = spec(SCORED.replace("p}", "p, threshold: 0.7}")) | {"p.csv": probabilities(0.6)}
    assert repository.review(retrained).outcome == "passed"


def test_more_significant_gates_cannot_use_up_the_budget(repository):
    repository.commit(FILES | spec(SIGNIFICANT))
    gate = "{metric: accuracy, max_regression: 0, fail_when: significant}"
    assert repository.review(spec(f"gates: [{', '.join([gate] * 30)}, {gate.replace('0', '0.5')}]")).outcome == "passed"
    others = ", ".join(gate.replace("0", f"0.00{number}") for number in range(1, 30))
    result = repository.review(spec(f"gates: [{gate}, {others}]") | {"new.csv": predictions(6)})
    assert [check.name for check in result.checks if check.outcome == "failed"] == ["main:accuracy"]


def test_the_refs_spec_is_not_run_unless_something_was_eased(repository, monkeypatch):
    repository.commit(FILES | spec())
    plans = []
    monkeypatch.setattr(
        running, "judge_gates", lambda *given, judge=running.judge_gates: plans.append(1) or judge(*given)
    )
    result = repository.review(WORSE | spec("gates: [{metric: accuracy, min: 0.95}]"))
    assert (result.outcome, policy(result), len(plans)) == ("failed", "", 1)


def test_a_gate_that_was_not_eased_is_neither_repeated_nor_excused(repository):
    repository.commit(FILES | spec("gates: [{metric: accuracy, min: 0.9}, {metric: f1, min: 0.5}]"))
    result = repository.review(WORSE | spec(), accept_loosened=True)
    assert (result.outcome, "main:" in "".join(check.name for check in result.checks)) == ("failed", False)


def test_predictions_in_the_split_are_held_against_the_refs_examples(repository):
    def table(wrong, rows):
        return {
            "t.csv": "id,label,prediction\n" + "".join(f"scan_{r:04},{r % 2},{(r + (r < wrong)) % 2}\n" for r in rows)
        }

    one_file = "task: binary\ndataset: {splits: {test: t.csv}}\ngates: [{metric: accuracy, min: 0.9}]"
    repository.commit({"m.eval.yaml": one_file} | table(0, ROWS))
    assert repository.review(table(2, range(200))).outcome == "warned"
    assert "the model fails" in policy(repository.review(table(8, range(200))))
    result = repository.review(table(8, range(8, 40)))
    assert (result.outcome, "can no longer be judged" in policy(result)) == ("failed", True)


def test_a_retrain_on_another_file_only_warns(repository):
    repository.commit(FILES | spec() | {".gitignore": "train*.csv"})
    (repository.path / "train.csv").rename(repository.path / "train-2.csv")
    assert repository.review(spec(f"dataset: {{{SPLITS.replace('train.csv', 'train-2.csv')}}}")).outcome == "warned"
    result = repository.review(spec(f"dataset: {{{SPLITS.replace('train: train.csv,', '')}}}"))
    assert (result.outcome, "train.csv does not exist" in policy(result)) == ("failed", True)


def test_a_gate_whose_metric_is_gone_cannot_be_dropped(repository):
    repository.commit(FILES | spec("gates: [{metric: accuracy, min: 0.9}, {metric: our_cost, max: 3}]"))
    result = repository.review(spec())
    assert (result.outcome, "no such metric" in policy(result)) == ("failed", True)


@pytest.mark.parametrize(
    "refused",
    [
        "gates: [{metric: accuracy, min: 0.9}, {metric: f1, max_relative_regression: 5}]",
        "gates: [{metric: accuracy, min: 0.9}, {metric: f1, min: 0.5, min_support: 1000}]",
        "leakage: {time: {column: taken_at}}",
        "retired_key: 1",
    ],
)
def test_what_todays_rules_refuse_can_be_mended_and_the_rest_still_holds(repository, refused):
    repository.commit(FILES | spec(refused))
    assert repository.review(spec()).outcome == "warned"
    assert repository.review(WORSE | spec("gates: []")).outcome == "failed"


@pytest.mark.parametrize(
    ("pointer", "text"),
    [
        ("old.csv.dvc", "outs:\n- {md5: OLD, path: old.csv}\n# NEW"),
        ("dvc.lock", "stages:\n  predict:\n    outs: [{path: new.csv, md5: NEW}, {path: old.csv, md5: OLD}]"),
    ],
)
def test_a_baseline_behind_a_changed_dvc_pointer(repository, pointer, text):
    repository.commit(FILES | spec(RELATIVE) | {".gitignore": "old.csv", pointer: text})
    assert repository.review({pointer: text.replace("NEW", "9e107d9d")}).outcome == "passed"
    result = repository.review(WORSE | {pointer: text.replace("OLD", "9e107d9d"), "old.csv": predictions(8)})
    assert (result.outcome, f"behind {pointer}" in policy(result)) == ("failed", True)


def test_a_baseline_behind_a_changed_submodule(repository):
    (repository.path / "store").mkdir()
    store = Repository(repository.path / "store")
    store.commit({"old.csv": predictions()})
    repository.commit(FILES | spec(RELATIVE + "baseline: store/old.csv"))
    store.commit({"notes.txt": "more"})
    assert repository.review().outcome == "passed"
    store.commit({"old.csv": predictions(8)})
    assert repository.review().outcome == "warned"
    assert "the model fails" in policy(repository.review(WORSE))
    shutil.rmtree(store.path / ".git")
    Repository(store.path).commit({})
    assert "can no longer be judged" in policy(repository.review())


def failures(repository):
    cases = ElementTree.parse(repository.path / "junit.xml").iter("testcase")
    return [f"{case.get('classname')}::{case.get('name')}" for case in cases if case.find("failure") is not None]


@pytest.fixture
def two_models(repository):
    repository.commit(
        {f"{model}/{name}": text for model in ("churn", "fraud") for name, text in (FILES | spec()).items()}
    )
    write_files(repository.path, {"churn/new.csv": predictions(8)})
    return repository


@pytest.mark.parametrize("is_deleted", [False, True])
@pytest.mark.parametrize(
    ("flags", "fails"),
    [
        ((), True),
        (("-n", "2"), True),
        (("-k", "accuracy"), True),
        (("-k", "not policy"), True),
        (("-m", "model_gate"), True),
        (("-k", "fraud"), False),
        (("fraud",), False),
        (("--model-eval-accept-loosened",), False),
    ],
)
def test_junit_has_an_item_for_a_removed_gate_or_spec(two_models, run_plugin, is_deleted, flags, fails):
    write_files(two_models.path / "churn", spec("gates: []"))
    if is_deleted:
        (two_models.path / "churn/m.eval.yaml").unlink()
    run = run_plugin({}, "--model-eval-base-ref=main", "--junitxml=junit.xml", *flags)
    assert (run.ret, run.results["outcome"] == "failed") == (int(fails), fails)
    assert failures(two_models) == ["churn.m.eval.yaml::policy[base-ref]"] * fails


def test_naming_one_item_also_runs_the_policy_item(two_models, run_plugin):
    write_files(two_models.path / "churn", spec("gates: []"))
    run = run_plugin({}, "--model-eval-base-ref=main", "churn/m.eval.yaml::suite")
    assert run.parseoutcomes() == {"passed": 1, "failed": 1}


def test_a_spec_moved_with_its_files_is_judged_once_and_one_moved_out_of_reach_still_is(two_models, run_plugin):
    two_models.git("mv", "fraud", "abuse")
    write_files(two_models.path / "abuse", spec("gates: [{metric: accuracy, min: 0.8}]"))
    run = run_plugin({"churn/new.csv": predictions()}, "--model-eval-base-ref=main")
    assert (run.ret, run.results["outcome"]) == (0, "warned")
    (two_models.path / "build").mkdir()
    two_models.git("mv", "churn/m.eval.yaml", "build/m.eval.yaml")
    assert run_plugin({"churn/new.csv": predictions(8)}, "--model-eval-base-ref=main").ret == 1


def test_a_sparse_checkout_has_deleted_nothing(two_models, run_plugin):
    two_models.git("switch", "-c", "change")
    two_models.commit({"churn/m.eval.yaml": SPEC + "# edited", "fraud/old.csv": predictions(1)})
    two_models.git("sparse-checkout", "set", "--sparse-index", "fraud")
    run = run_plugin({}, "--model-eval-base-ref=main")
    assert (run.ret, run.results["outcome"], len(run.results["specs"])) == (0, "passed", 1)


def test_the_refs_gate_against_a_constant_still_holds(tmp_path):
    repository = Repository(tmp_path)
    spec = "{task: multiclass, dataset: {splits: {test: t.csv}}, predictions: new.csv, baseline: {constant: true}, "
    repository.commit({"m.eval.yaml": spec + "gates: [{metric: accuracy, min_improvement: 0.4}]}"})
    result = repository.review(
        {"m.eval.yaml": spec + "gates: [{metric: accuracy, min_improvement: 0.1}]}", "new.csv": support.WORSE}
    )
    assert result.outcome == "failed"
    assert "against the baseline's 0.5000" in policy(result)


def test_dropping_a_column_that_a_gate_searches_is_easing(tmp_path):
    rows = [(row % 2, row % 5, row % 3, row % 2 if row % 5 else 1 - row % 2) for row in range(600)]
    table = pd.DataFrame(rows, columns=["label", "area", "plan", "prediction"])
    gate = '{metric: accuracy, min: 0.7, slice: "*", fail_when: significant}'
    repository = Repository(tmp_path)
    spec = f"{{task: binary, dataset: {{splits: {{test: t.csv}}}}, gates: [{gate}]}}"
    repository.commit({"m.eval.yaml": spec, "t.csv": table.to_csv(index=False)})
    result = repository.review({"t.csv": table.drop(columns="area").to_csv(index=False)})
    assert result.outcome == "failed"
    assert "the column 'area' has other values, or is gone" in policy(result)


@pytest.mark.parametrize(
    ("folder", "gate", "outcome"),
    [("truth", "min: 0.9", "failed"), ("old", "max_regression: 0", "failed"), ("old", "min: 0.1", "passed")],
)
def test_overwriting_the_label_maps_that_a_table_lists_is_easing(tmp_path, folder, gate, outcome):
    right, wrong = (saved(np.save, np.tri(6, k=shift, dtype=int)) for shift in (0, 2))
    spec = "{task: segmentation, dataset: {splits: {test: t.csv}}, predictions: {label: new}, baseline: {label: old}, "
    files = {"t.csv": "id,label,new,old\nscan-1,truth/1.npy,new/1.npy,old/1.npy\n"}
    files["m.eval.yaml"] = spec + f"gates: [{{metric: iou_macro, {gate}}}]}}"
    repository = Repository(tmp_path)
    repository.commit(files | {f"{own}/1.npy": right for own in ("truth", "old", "new")})
    result = repository.review({"new/1.npy": wrong, f"{folder}/1.npy": wrong})
    assert result.outcome == outcome
    assert (f"{folder}/1.npy" in policy(result)) == (outcome == "failed")
