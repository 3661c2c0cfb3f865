import pytest

from tests.support import assert_error

START = "task: multiclass\ndataset: {splits: {test: t.csv}}\n"


@pytest.mark.parametrize(
    ("rest", "phrases"),
    [
        ("gate: []", ["line 3", "'gate'", "'gates'"]),
        ("gates:\n  - {metric: accuracy, min: 0.5}\n  - {metric: acuracy, min: 0.5}", ["line 5", "'accuracy'"]),
        ("gates:\n  - metric: accuracy\n    mn: 0.5", ["line 5", "'mn'", "'min'"]),
        ("gates: [{metric: accuracy}]", ["line 3", "no limit"]),
        ("gates: [{metric: accuracy, min: .nan}]", ["line 3", "number"]),
        ("gates: [{metric: error_rate, max: 5}]", ["between 0 and 1"]),
        ("gates: [{metric: recall, min: 0.5}]", ["classes: all", "recall_macro"]),
        ("gates: [{metric: accuracy@0, min: 0.5}]", ["whole number"]),
        ("gates: [{metric: accuracy, max_regression: 0}]", ["baseline"]),
        ("gates: [{metric: accuracy, min: 0, severity: warning}]", ["'warning'", "'warn'"]),
        ("gates: [{metric: mcc, min: 0, name: a}, {metric: kappa, min: 0, name: a}]", ["taken"]),
        ("predictions:\n  probabilities:", ["line 4", "predictions.probabilities is empty"]),
        ("gates:\n\t- {}", ["line 4", "tabs"]),
        ("metrics:\xa0[mcc]\nslices: [a]", ["no-break space"]),
        ("gates:", ["line 3", "empty"]),
        ("metrics: []\nmetrics: []", ["line 4", "repeated"]),
        ("options: {ignor: [a]}", ["line 3", "'ignore'"]),
        ("evaluation: {split: tset}", ["line 3", "'test'"]),
        ("leakage: {duplicate: false}", ["'duplicates'"]),
        ("predictions: {probabilities: *}", ["line 3", "YAML", "quote"]),
        ("baseline: {}", ["candidate itself"]),
        ("metrics: &a [*a]", ["nest"]),
    ],
)
def test_errors_give_the_line_and_the_next_step(run_spec, rest, phrases):
    result = run_spec(START + rest)
    assert_error(result, "case.eval.yaml", *phrases)
    assert [check.kind for check in result.checks] == ["suite"]


def test_a_spec_that_checks_nothing_is_an_error(run_spec):
    assert_error(run_spec("dataset: {splits: {test: t.csv}}", {"t.csv": "x\n1\n"}), "checks nothing")


def test_names_stay_text(run_spec):
    gates = "gates: [{metric: recall, classes: [no, 010, null], min: 1e-3}]"
    assert run_spec(START + gates, {"t.csv": "label,prediction\nno,no\n010,010\nnull,null\n"}).outcome == "passed"


def test_paths_read_the_environment(run_spec, monkeypatch):
    spec, files = START.replace("t.csv", '"${PART}.csv"'), {"t.csv": "label,prediction\na,a\n"}
    assert_error(run_spec(spec, files), "PART", "not set")
    monkeypatch.setenv("PART", "t")
    assert run_spec(spec, files)["accuracy"] == 1


@pytest.mark.parametrize(
    ("dataset", "rest", "phrase"),
    [
        ("{splits: {t: t.csv}, query: q}", "", "task: ranking"),
        ("{splits: {t: {path: t.csv, sheet: one}}}", "", "no sheets"),
        ("{splits: {t: {path: t.parquet, encoding: latin1}}}", "", "not text"),
        ("{splits: {t: t.csv}}", "bins: {age: [18]}\nslices: [Age]", "'Age'"),
        ("{splits: {t: t.csv}}", "predictions: {path: p.csv, batch_size: 8}", "`call`"),
        ("{splits: {t: t.csv}}", "predictions: {call: m:f, where: {a: b}}", "evaluated split"),
        ("{splits: {t: t.csv}}", "predictions: {where: {a: b}}", "no `path`"),
        ("{splits: {t: t.csv}}", "baseline: {label: old, id: key}", "no `path`"),
        ("{splits: {t: t.csv}}", "predictions: {path: p.csv, id: key, match: position}", "no effect"),
        ("{splits: {t: t.csv}}", "predictions: [a.csv, b.csv]", "mapping"),
        ("{splits: {t: t.csv}}", "inspect: [{show: errors, k: 3}]", "`k`"),
    ],
)
def test_no_key_is_ignored(run_spec, dataset, rest, phrase):
    assert_error(run_spec(f"task: multiclass\ndataset: {dataset}\n{rest}"), "line", phrase)


LAUGHS = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(28))


@pytest.mark.parametrize(
    ("text", "phrase"),
    [
        ("#" * (2**20 + 1), "1 MiB"),
        ("[" * 500_000, "nest"),
        ("- " * 500_000, "nest"),
        (LAUGHS, "aliases expanded"),
        (f"a: &a {'x' * 100_000}\nb: [{'*a, ' * 10_000}]", "aliases expanded"),
        ("a: &a [*a, *a, *a]", "nest"),
        (START + "gates: [" + "x," * 5001 + "]", "5,000"),
        (START + "metrics: [" + "[]," * 20_001 + "]", "mistakes"),
        ("a: 1\n---\na: 2", "not valid YAML"),
        ("a: \0", "not valid YAML"),
    ],
    ids=lambda value: value[:12],
)
def test_hostile_specs_are_refused(run_spec, text, phrase):
    assert_error(run_spec(text), phrase)


def test_gates_may_share_keys_through_anchors(run_spec):
    gates = "gates:\n  - &a {metric: accuracy, min: 1}\n  - &b {<<: *a, min: 0}\n  - {<<: [*b, *a], metric: f1_macro}"
    result = run_spec(START + gates, {"t.csv": "label,prediction\na,a\nb,a\n"})
    assert [check.outcome for check in result.checks[1:4]] == ["failed", "passed", "passed"]
