import pytest

from tests.policy.support import GOOD, TRUTH, WORSE, policy
from tests.support import assert_error

SPEC = """
task: multiclass
dataset: {splits: {test: t.csv}}
predictions: new.csv
baseline: BASELINE
gates:
  - {metric: accuracy, min: 0.25, max_regression: 0}
"""
SNAPSHOT = SPEC.replace("BASELINE", "{snapshot: base.json}")


def test_a_rewritten_snapshot_hides_nothing(repository):
    repository.commit({"m.eval.yaml": SNAPSHOT})
    assert repository.review().outcome == "passed"
    repository.update({"new.csv": WORSE})
    assert (repository.review(ref=None).outcome, repository.review().outcome) == ("passed", "failed")
    (repository.path / "base.json").unlink()
    assert repository.review().outcome == "failed"


def test_changed_data_uses_the_branchs_snapshot_and_warns(repository):
    repository.commit({"m.eval.yaml": SNAPSHOT})
    assert_error(repository.review({"t.csv": TRUTH.replace("4,b", "4,a")}), "--model-eval-update-baseline")
    repository.update({})
    result = repository.review()
    assert (result.outcome, result.find("accuracy").baseline) == ("warned", 0.75)
    assert "data changed" in policy(result)


def test_a_new_spec_uses_its_own_snapshot_and_warns(repository):
    repository.commit({})
    repository.update({"m.eval.yaml": SNAPSHOT})
    assert "base.json is not in main" in policy(repository.review())


def test_a_new_gate_takes_the_values_that_the_ref_lacks_from_the_branch(repository):
    repository.commit({"m.eval.yaml": SNAPSHOT})
    repository.update({"m.eval.yaml": SNAPSHOT + "  - {metric: fbeta_macro@3, max_regression: 0}\n"})
    assert repository.review().outcome == "passed"


def test_a_deliberate_regression_must_be_accepted(repository):
    repository.commit({"m.eval.yaml": SNAPSHOT})
    repository.update({"new.csv": WORSE, "m.eval.yaml": SNAPSHOT.replace("base.json", "v2.json")})
    (repository.path / "base.json").unlink()
    assert repository.review().outcome == "failed"
    result = repository.review(accept_loosened=True)
    assert (result.outcome, "another baseline" in policy(result)) == ("warned", True)


def test_updating_under_a_ref_is_not_a_quiet_pass(repository):
    repository.commit({"m.eval.yaml": SNAPSHOT})
    assert repository.review(update_baseline=True).outcome == "warned"
    assert repository.review({"new.csv": WORSE}, update_baseline=True).outcome == "failed"
    assert repository.git("diff", "base.json") == b""


@pytest.mark.parametrize(
    ("path", "file"), [("old é.csv", "old é.csv"), ("old", "old/a.csv"), ("'old/*.csv'", "old/a.csv")]
)
def test_rewritten_baseline_predictions_hide_nothing(repository, path, file):
    repository.commit({"m.eval.yaml": SPEC.replace("BASELINE", path), file: GOOD})
    result = repository.review({"new.csv": WORSE, file: WORSE})
    assert (result.outcome, policy(result)) == ("failed", "")
    assert result.inputs[-1].path.startswith("main:old")
    assert repository.git("diff", "--cached") == b""


def test_a_link_is_followed_as_the_ref_had_it(repository):
    link = repository.path / "old.csv"
    link.symlink_to("v1.csv")
    repository.commit({"m.eval.yaml": SPEC.replace("BASELINE", "old.csv"), "v1.csv": GOOD, "v2.csv": WORSE})
    link.unlink()
    link.symlink_to("v2.csv")
    assert repository.review({"new.csv": WORSE}).outcome == "failed"


@pytest.mark.parametrize("key", ["id", "row"])
def test_baseline_columns_in_the_split_come_from_the_ref(repository, key):
    spec = SPEC.replace("BASELINE", "{label: old}").replace("new.csv", "{label: new}")
    repository.commit({"m.eval.yaml": spec, "t.csv": f"{key},label,new,old\n1,a,a,a\n2,b,a,b\n"})
    assert repository.review({"t.csv": f"{key},label,new,old\n1,a,a,a\n2,b,b,b\n"}).outcome == "passed"
    assert repository.review({"t.csv": f"{key},label,new,old\n1,a,a,a\n2,b,a,a\n"}).outcome == "failed"


def test_reordered_rows_are_not_held_against_predictions_in_the_old_order(repository):
    files = {"t.csv": "label\na\nb\n", "new.csv": "prediction\na\nb\n", "old.csv": "prediction\na\nb\n"}
    repository.commit({"m.eval.yaml": SPEC.replace("BASELINE", "old.csv"), **files})
    result = repository.review({name: text.replace("\na\nb", "\nb\na") for name, text in files.items()})
    assert (result.find("accuracy").baseline, "another order" in policy(result)) == (1, True)


def test_dropping_examples_warns_but_reordering_them_does_not(repository):
    repository.commit({"m.eval.yaml": SPEC.replace("BASELINE", "old.csv"), "old.csv": GOOD})
    assert repository.review({"t.csv": "id,label\n4,b\n3,a\n2,b\n1,a\n"}).outcome == "passed"
    result = repository.review({"t.csv": TRUTH.replace("4,b\n", "")})
    assert (result.outcome, "4 examples then, 3 now" in policy(result)) == ("warned", True)
    assert repository.review({"new.csv": WORSE}).outcome == "failed"


def test_an_untracked_baseline_is_used_as_it_is(repository):
    repository.commit({"m.eval.yaml": SPEC.replace("BASELINE", "old.csv")})
    assert repository.review({"old.csv": GOOD}).outcome == "passed"
    repository.git("add", "old.csv")
    assert "old.csv is not in main" in policy(repository.review())


def test_a_spec_that_was_broken_in_the_ref_warns(repository):
    repository.commit({"m.eval.yaml": "task: [", "old.csv": GOOD})
    assert "could not be compared" in policy(repository.review({"m.eval.yaml": SPEC.replace("BASELINE", "old.csv")}))


@pytest.mark.parametrize("ref", ["mian", "--output=made", "-h", "main:t.csv", "main\nmain", ""])
def test_what_is_no_commit_is_an_error(repository, ref):
    repository.commit({"m.eval.yaml": SNAPSHOT})
    assert_error(repository.review(ref=ref), "origin/main")
    assert repository.git("status", "--porcelain") == b""


def test_a_shallow_clone_gives_the_fix(repository, run_plugin, monkeypatch):
    repository.commit({"m.eval.yaml": SNAPSHOT})
    repository.commit({"note": ""})
    repository.git("clone", "-q", "--depth=1", repository.path.as_uri(), "clone")
    monkeypatch.chdir("clone")
    run = run_plugin({}, "--model-eval-base-ref=HEAD~1", "--model-eval-report=../model-eval-report")
    run.stderr.fnmatch_lines(["*shallow*fetch-depth: 0*"])
    assert (run.ret, "shallow" in run.results["problems"][0]) == (4, True)


@pytest.mark.parametrize("flags", [(), ("-n", "2")])
def test_loosened_deleted_and_renamed_specs_from_a_subfolder(repository, run_plugin, monkeypatch, flags):
    spec = "task: multiclass\ndataset: {splits: {test: ../t.csv}}\npredictions: ../new.csv\ngates:\n"
    kept, moved = spec + "  - {metric: accuracy, min: 0.9}\n", spec + "  - {metric: mcc, min: 0.9}\n" + "# moved\n" * 20
    repository.commit({"pytest.ini": "", "a/kept.eval.yaml": kept, "a/old.eval.yaml": moved, "gone.eval.yml": "x: 1"})
    repository.git("mv", "a/old.eval.yaml", "a/new.eval.yaml")
    repository.git("rm", "gone.eval.yml")
    monkeypatch.chdir("a")
    loosened = {"a/kept.eval.yaml": kept.replace("0.9", "0.8"), "a/new.eval.yaml": moved.replace("0.9", "0.7")}
    run = run_plugin(loosened, "--model-eval-base-ref=main", *flags)
    assert (run.ret, run.results["outcome"]) == (0, "warned")
    told = {s["path"]: [c for c in s["checks"] if c["kind"] == "policy"] for s in run.results["specs"]}
    assert told["a/kept.eval.yaml"][0]["line"] == 5
    phrases = {"a/kept": "0.9 to 0.8", "a/new": "0.9 to 0.7", "a/old": "renamed to a/new", "gone": "deleted"}
    for (check,), phrase in zip(told.values(), phrases.values(), strict=True):
        assert (check["outcome"], phrase in check["message"]) == ("warned", True)
        run.stdout.fnmatch_lines([f"*WARNED*{phrase}*"])
