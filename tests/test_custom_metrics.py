from functools import partial

import numpy as np
import pytest
from sklearn.metrics import jaccard_score, roc_auc_score

from pytest_modeleval import InputError, evaluate, metric, score
from pytest_modeleval.metrics import user_metrics
from tests.support import assert_error, check

TABLE = {
    "label": ["ham", "spam", "spam", "ham"],
    "new": ["ham", "ham", "spam", "spam"],
    "old": ["ham", "spam", "spam", "ham"],
    "inbox": ["a", "a", "b", "b"],
    "w": [1, 2.5, 1, 0],
}


@pytest.fixture(autouse=True)
def own_registry(monkeypatch):
    monkeypatch.setattr(user_metrics, "_registered", {})


def gated(gate, table=TABLE, **dataset):
    models = {"predictions": {"label": "new"}, "baseline": {"label": "old"}}
    return evaluate({"task": "multiclass", "dataset": {"splits": {"t": table}, **dataset}, **models, "gates": [gate]})


def missed(truth, decision):
    return np.mean((truth == "spam") & (decision == "ham"))


def test_it_gets_slices_and_a_baseline():
    metric(better="lower")(missed)
    result = gated({"metric": "missed", "slice": "inbox", "max_regression": 0.1})
    assert [(row.value, row.baseline) for row in result.metrics if row.metric == "missed"] == [
        (0.25, 0),
        (0.5, 0),
        (0, 0),
    ]
    assert result.outcome == "failed"
    assert "missed" in result.headline


@pytest.mark.parametrize(("copies", "outcome"), [(2, "passed"), (30, "failed")])
def test_it_gets_noise_aware_gates(copies, outcome):
    metric(better="lower")(missed)
    table = {name: column * copies for name, column in TABLE.items()}
    assert gated({"metric": "missed", "max_regression": 0, "fail_when": "significant"}, table).outcome == outcome


def test_weights_need_a_parameter():
    metric(better="lower")(missed)
    metric("jaccard", better="higher")(partial(jaccard_score, pos_label="spam", zero_division=0))
    assert_error(gated({"metric": "missed", "max": 1}, weight="w"), "cannot use weights")
    assert gated({"metric": "jaccard", "min": 0}, weight="w")["jaccard"] == pytest.approx(1 / 3.5)


def test_it_may_ask_for_probabilities():
    metric("gini", better="higher", outputs="probabilities")(lambda y, p: 2 * roc_auc_score(y == 1, p) - 1)
    assert score("binary", [0, 1, 0, 1], logits=[-1, 0, 1, 2], metrics=["gini"])["gini"] == 0.5
    with pytest.raises(InputError, match="probabilities"):
        score("binary", [0, 1], label=[0, 1], metrics=["gini"])


@pytest.mark.parametrize(
    ("task", "truth", "label"),
    [
        ("regression", [1.5, 2], [1.5, 3]),
        ("multilabel", [[1, 0], [0, 1]], [[1, 0], [1, 1]]),
        ("tagging", [["B-X"], ["O", "O"]], [["B-X"], ["O", "B-X"]]),
        ("transcription", ["a b", "c"], ["a b", "d"]),
    ],
)
def test_it_serves_other_tasks(task, truth, label):
    metric("exact", better="higher")(lambda y, p: np.mean(list(map(np.array_equal, y, p))))
    assert score(task, truth, label=label, metrics=["exact"])["exact"] == 0.5


@pytest.mark.parametrize(
    ("function", "phrase"),
    [
        (lambda y, p: {}["secret"], "raised KeyError"),
        (lambda y: 1, "raised TypeError"),
        (lambda y, p: None, "returned NoneType"),
        (lambda y, p: "0.5", "returned str"),
        (lambda y, p: y == p, "shape (4,)"),
        (lambda y, p: 1j, "returned complex"),
        (lambda y, p: np.nan, "returned NaN"),
    ],
)
def test_a_crash_or_a_non_number_is_an_error(function, phrase):
    metric("mine", better="higher")(function)
    result = gated({"metric": "mine", "min": 0})
    assert_error(result, phrase)
    assert "secret" not in check(result, "mine").message


def test_it_cannot_change_what_other_metrics_see():
    metric("vandal", better="higher")(lambda y, p: p.fill(0) or 0)
    assert score("regression", [1.0, 2], label=[1.0, 2], metrics=["vandal", "mae"])["mae"] == 0


def test_names_that_clash_or_are_misspelt():
    metric("accuracy", better="higher")(missed)
    metric("twice", better="higher")(missed)
    metric("twice", better="higher")(lambda y, p: 0)
    metric("elsewhere", better="higher", tasks="regression")(missed)
    metric(better="lower")(missed)
    assert_error(gated({"metric": "accuracy", "min": 0}), "built-in", "test_custom_metrics.py")
    assert_error(gated({"metric": "twice", "min": 0}), "more than once")
    assert_error(gated({"metric": "elsewhere", "min": 0}), "regression")
    assert_error(gated({"metric": "mised", "min": 0}), "'missed'")
    with pytest.raises(ValueError, match="cannot name"):
        metric("a@b", better="higher")(missed)


def test_from_conftest(run_plugin):
    conftest = (
        "from pytest_modeleval import metric\n@metric(better='lower')\ndef cost(y, p):\n    return (y != p).sum()"
    )
    spec = "task: binary\ndataset: {splits: {t: t.csv}}\ngates: [{metric: cost, max: 0}]"
    files = {"evals/conftest.py": conftest, "evals/a.eval.yaml": spec, "evals/t.csv": "label,prediction\n0,1\n1,1\n"}
    assert run_plugin(files).results["specs"][0]["checks"][1]["outcome"] == "failed"


def test_from_an_installed_package(tmp_path, monkeypatch, request):
    (tmp_path / "shop-1.dist-info").mkdir()
    (tmp_path / "shop-1.dist-info/METADATA").write_text("Name: shop\nVersion: 1\n")
    (tmp_path / "shop-1.dist-info/entry_points.txt").write_text(
        "[modeleval.metrics]\na = shop_gone\nb = shop_metrics\n"
    )
    (tmp_path / "shop_metrics.py").write_text(
        "from pytest_modeleval import metric\nmetric('rows', better='higher')(lambda y, p: len(y))"
    )
    monkeypatch.syspath_prepend(tmp_path)
    user_metrics.load_installed.cache_clear()
    request.addfinalizer(user_metrics.load_installed.cache_clear)
    assert gated({"metric": "rows", "min": 0})["rows"] == 4
    assert_error(gated({"metric": "absent", "min": 0}), "shop_gone", "ModuleNotFoundError")


LOANS = """
    id;label;prediction;old;Loan Amount;zip;insured
    1;1;0;1;1.500,5;01067;false
    2;1;0;0;200;01067;true
    3;0;1;0;;80331;false
    4;1;1;1;400;80331;false
"""
LOANS_SPEC = "task: binary\ndataset: {splits: {test: t.csv}}\n"


@pytest.mark.parametrize("batch_rows", [None, 2])
def test_a_metric_may_ask_for_columns(run_spec, batch_rows):
    @metric(better="lower", columns={"amount": "loan amount", "zip": "zip", "insured": "insured"})
    def lost(truth, decision, amount, zip, insured):
        return np.nansum(amount[(truth > decision) & (zip == "01067") & ~insured])

    result = run_spec(LOANS_SPEC + "metrics: [lost]\nslices: [zip]", {"t.csv": LOANS}, batch_rows=batch_rows)
    assert (result["lost"], result.find("lost", zip="80331").value) == (1500.5, 0)
    assert_error(run_spec(LOANS_SPEC + "metrics: [lost]", {"t.csv": LOANS.replace("zip", "code")}), "no column 'zip'")


def test_a_metric_may_ask_for_the_baseline(run_spec):
    @metric(better="lower", baseline=True)
    def newly_missed(truth, decision, baseline):
        return ((truth == 1) & (baseline > decision)).mean()

    spec = LOANS_SPEC + "gates: [{metric: newly_missed, max: 0.2}]\n"
    result = run_spec(spec + "baseline: {label: old}", {"t.csv": LOANS})
    assert (result.outcome, result["newly_missed"]) == ("failed", 0.25)
    assert_error(run_spec(spec), "compares two models")


def test_a_metric_keeps_a_name_that_a_release_adds(run_spec):
    metric("ks", better="higher")(lambda truth, decision: 7)
    result = run_spec(LOANS_SPEC + "metrics: [ks]", {"t.csv": LOANS})
    assert result["ks"] == 7
    assert "ks is your custom metric" in result.notes[0]
