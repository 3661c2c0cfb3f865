"""The base ref sees through `extends`, `matrix` and `runs`."""

import pytest

from pytest_modeleval import evaluate_matrix
from tests.conftest import write_files
from tests.policy.support import GOOD, WORSE, Repository, policy
from tests.spec.test_fleet import FILES, MARKETS, POLICY

SPEC = "extends: shared/policy.yaml\ndataset: {splits: {test: t.csv}}\npredictions: new.csv\n"
RELATIVE = POLICY.replace("min: 0.9", "max_regression: 0.1")


def test_an_eased_policy_file_is_easing(repository):
    repository.commit({"m.eval.yaml": SPEC, "shared/policy.yaml": POLICY})
    eased = repository.review({"shared/policy.yaml": POLICY.replace("0.9", "0.5")})
    assert eased.outcome == "warned" and "min went from 0.9 to 0.5" in policy(eased)
    assert repository.review({"new.csv": WORSE}).outcome == "failed"


def test_moving_gates_to_a_policy_file_is_not(repository):
    repository.commit({"m.eval.yaml": SPEC.partition("\n")[2] + POLICY})
    assert repository.review({"m.eval.yaml": SPEC, "shared/policy.yaml": POLICY}).outcome == "passed"


@pytest.mark.parametrize("name", ["seeds/{}.csv", "seeds/{}/part-0.csv"])
def test_the_runs_are_the_refs(repository, name):
    runs = {name.format(seed): GOOD for seed in (1, 2)}
    repository.commit({"m.eval.yaml": SPEC, "shared/policy.yaml": RELATIVE + "baseline: {runs: ../seeds/*}"} | runs)
    assert repository.review().outcome == "passed"
    added = repository.review({"new.csv": WORSE} | {name.format(seed): WORSE for seed in range(3, 9)})
    assert (added.outcome, added.find("accuracy").baseline_runs) == ("failed", [1, 1])
    listed = repository.review({"m.eval.yaml": SPEC + f"baseline: {{runs: [{name.format(3)}, {name.format(4)}]}}"})
    assert listed.outcome == "failed" and "another baseline" in policy(listed)


def test_an_eased_gate_is_held_against_the_history(repository, tmp_path_factory):
    history = tmp_path_factory.mktemp("history")
    repository.commit({"m.eval.yaml": SPEC + "baseline: {history: 5}", "shared/policy.yaml": RELATIVE})
    assert repository.review(history=history, update_baseline=True).outcome == "passed"
    result = repository.review(
        {"new.csv": WORSE, "shared/policy.yaml": RELATIVE.replace("0.1", "0.5")}, history=history
    )
    assert result.outcome == "failed" and "which the model fails" in policy(result)
    assert len(list(history.iterdir())) == 2


@pytest.mark.parametrize(("dropped", "outcome"), [("FR, ", "failed"), ("NO, ", "warned")])
def test_a_dropped_combination_is_judged(pytester, run_plugin, dropped, outcome):
    Repository(pytester.path).commit(FILES | {"m.eval.yaml": MARKETS})
    write_files(pytester.path, {"m.eval.yaml": MARKETS.replace(dropped, "")})
    specs = {spec["path"]: spec for spec in run_plugin({}, "--model-eval-base-ref=main").results["specs"]}
    assert specs[f"m.eval.yaml[{dropped[:2]}]"]["outcome"] == outcome
    assert specs["m.eval.yaml[DE]"]["outcome"] == "passed"
    assert evaluate_matrix(pytester.path / "m.eval.yaml", base_ref="main")[-1].outcome == outcome


def test_a_deleted_matrix_is_judged_in_each_combination(pytester, run_plugin):
    Repository(pytester.path).commit(FILES | {"m.eval.yaml": MARKETS})
    (pytester.path / "m.eval.yaml").unlink()
    run = run_plugin({}, "--model-eval-base-ref=main")
    assert [spec["outcome"] for spec in run.results["specs"]] == ["warned", "failed", "warned"]


def test_results_say_when_and_whether_the_checkout_was_dirty(pytester, run_plugin):
    Repository(pytester.path).commit(FILES | {"m.eval.yaml": MARKETS})
    clean = run_plugin({"untracked.txt": "notes"}).results
    dirty = run_plugin({"policy.yaml": POLICY + "confidence: 0.9"}).results
    assert (clean["dirty"], dirty["dirty"]) == (False, True) and clean["time"] <= dirty["time"]
    entry = evaluate_matrix("m.eval.yaml")[0].to_dict()
    assert entry == dirty["specs"][0] | {"files": []}
