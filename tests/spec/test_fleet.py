"""`extends`, `matrix` and `not`."""

import pytest

from pytest_modeleval import evaluate_matrix
from pytest_modeleval.sources.opening import Sources
from tests.conftest import write_files
from tests.support import assert_error, check

ROWS = """
id,market,label,prediction
order-1,DE,fraud,fraud
order-2,DE,fine,fine
order-3,FR,fraud,fine
order-4,FR,fine,fine
order-5,NO,fraud,fraud
order-6,NO,fine,fine
"""
POLICY = "task: multiclass\ngates:\n  - {metric: accuracy, min: 0.9}\n"
DATASET = "dataset: {splits: {test: all.csv}}\n"
MARKETS = """
extends: policy.yaml
matrix: {market: [NO, FR, DE]}
dataset: {splits: {test: {path: all.csv, where: {market: "${market}"}}}}
"""
FILES = {"all.csv": ROWS, "policy.yaml": POLICY}


@pytest.fixture
def run_matrix(tmp_path):
    def run(spec, files=FILES, **keywords):
        write_files(tmp_path, files | {"m.eval.yaml": spec})
        return evaluate_matrix(tmp_path / "m.eval.yaml", **keywords)

    return run


def test_gates_and_slices_add_up_and_other_keys_are_replaced(run_spec):
    files = FILES | {"policy.yaml": POLICY + "confidence: 0.9\nslices: [market]\ndataset: {label: label}"}
    own = "extends: policy.yaml\nconfidence: 0.99\nslices: [id]\ngates: [{metric: accuracy, min: 0.5}]\n"
    result = run_spec(own + DATASET, files)
    assert [(c.outcome, c.line) for c in result.checks if c.kind == "gate"] == [("failed", 1), ("passed", 4)]
    assert result.confidence == 0.99 and result.find("accuracy", market="FR") and result.find("accuracy", id="order-1")


def test_paths_start_at_the_file_that_holds_them(run_spec, monkeypatch, tmp_path):
    monkeypatch.setenv("MODELS", str(tmp_path / "models"))
    files = {
        "shared/policy.yaml": "extends: data/sets.yaml\ntask: multiclass\nbaseline: {runs: '${MODELS}/*.csv'}",
        "shared/data/sets.yaml": "dataset: {splits: {test: all.csv}, classes: classes.txt}\npredictions: {call: m:f}",
        "shared/data/all.csv": ROWS,
        "shared/data/classes.txt": "fine\nfraud\n",
        "shared/data/m.py": "def f(batch): return ['fine'] * len(batch['market'])",
        "models/a.csv": ROWS,
        "models/b.csv": ROWS,
    }
    result = run_spec("extends: shared/policy.yaml\ndataset: {splits: {test: {where: {market: DE}}}}", files)
    assert (result.examples, result["accuracy"], result.find("accuracy").baseline) == (2, 0.5, 1)


def test_a_models_own_origin_replaces_the_inherited_one(run_spec):
    files = FILES | {"policy.yaml": POLICY + "baseline: {snapshot: base.json}", "old.csv": ROWS}
    assert run_spec("extends: policy.yaml\nbaseline: old.csv\n" + DATASET, files).find("accuracy").baseline == 5 / 6


def test_a_file_that_is_reached_twice_counts_once(run_spec):
    files = FILES | {"eu.yaml": "extends: policy.yaml", "payments.yaml": "extends: ./policy.yaml"}
    result = run_spec("extends: [eu.yaml, payments.yaml]\n" + DATASET, files)
    assert [own.name for own in result.checks if own.kind == "gate"] == ["accuracy"]


@pytest.mark.parametrize(
    ("policy", "own", "phrases"),
    [
        (POLICY.replace("min", "mni"), "", ["policy.yaml, line 3", "'mni'"]),
        (POLICY, "gates:\n  - {metric: acuracy, min: 0.5}", ["case.eval.yaml, line 4", "'acuracy'"]),
        (POLICY, "gates:", ["case.eval.yaml, line 3", "must be a list"]),
        (POLICY + "\tconfidence: 1", "", ["policy.yaml, line 4", "not valid YAML"]),
        (POLICY + "extends: case.eval.yaml", "", ["policy.yaml, line 4", "in a circle"]),
        (POLICY + "extends: gone.yaml", "", ["policy.yaml, line 4", "'gone.yaml' cannot be read"]),
        ("- accuracy", "", ["policy.yaml, line 1", "mapping"]),
        (POLICY + "matrix: {market: []}", "", ["policy.yaml, line 4", "at least one entry"]),
        (POLICY, "matrix: {market: [DE, FR]}", ["line 3", "nothing uses ${market}"]),
        (POLICY, "matrix: {c: [0.9, 0.9]}\nconfidence: ${c}", ["line 3", "[0.9] is repeated"]),
        (POLICY, "matrix: {c: [0.9, 0.8]}\nconfidence: ${c}", ["line 3", "evaluate_matrix"]),
        (POLICY, "gates: [{metric: accuracy, min: 0.5, where: {market: {nto: DE}}}]", ["line 3", "'nto'", "'not'"]),
    ],
)
def test_an_error_names_the_file_that_holds_the_line(run_spec, policy, own, phrases):
    assert_error(run_spec("extends: policy.yaml\n" + DATASET + own, FILES | {"policy.yaml": policy}), *phrases)


def test_a_spec_per_combination_in_the_order_written(run_matrix):
    files = FILES | {"policy.yaml": POLICY.replace("0.9", "'${floor}'") + "matrix: {floor: [0.9, 0.5]}"}
    told = [(result.path.partition(".yaml")[2], result.outcome) for result in run_matrix(MARKETS, files)]
    assert told[:4] == [("[NO-0.9]", "passed"), ("[NO-0.5]", "passed"), ("[FR-0.9]", "failed"), ("[FR-0.5]", "passed")]


def test_a_matrix_may_choose_the_file_to_extend(run_matrix):
    files = FILES | {"strict.yaml": POLICY, "mild.yaml": POLICY.replace("0.9", "0.5")}
    results = run_matrix("extends: ${tier}.yaml\nmatrix: {tier: [strict, mild]}\n" + DATASET, files)
    assert [result.outcome for result in results] == ["failed", "passed"]


def test_one_market_without_data_does_not_stop_the_others(run_matrix):
    results = run_matrix(MARKETS.replace("FR", "SE"))
    assert [result.outcome for result in results] == ["passed", "error", "passed"]
    assert_error(results[1], "no row has 'SE'")


def test_a_shared_file_is_read_once(run_matrix, monkeypatch):
    read = Sources._read_files
    paths = []
    monkeypatch.setattr(Sources, "_read_files", lambda *given: paths.append(given[1].path) or read(*given))
    assert [result["accuracy"] for result in run_matrix(MARKETS)] == [1, 0.5, 1]
    assert paths == ["all.csv"]


def test_specs_that_would_write_one_snapshot_write_none(run_matrix, tmp_path):
    spec = MARKETS.replace("FR, ", "") + "baseline: {snapshot: base.json}"
    assert_error(run_matrix(spec, update_baseline=True)[0], "would write different values")
    run_matrix(spec.replace("base.json", "'${market}.json'"), update_baseline=True)
    assert sorted(file.name for file in tmp_path.glob("*.json")) == ["DE.json", "NO.json"]


@pytest.mark.parametrize("batch_rows", [None, 2])
def test_not_leaves_values_out(run_spec, batch_rows):
    dataset = "dataset: {splits: {test: {path: all.csv, where: {market: {not: NO}}}}}\n"
    gates = "task: multiclass\ngates: [{metric: accuracy, min: 0.9, where: {market: {not: [DE]}}}]"
    result = run_spec(dataset + gates, FILES, batch_rows=batch_rows)
    assert (result.examples, check(result, "accuracy[market=not DE]").findings[0].measured.value) == (4, 0.5)
    assert_error(run_spec(dataset.replace("NO", "N0") + gates, FILES), "no row has 'N0'")


@pytest.mark.parametrize("flags", [(), ("-n", "2")])
def test_a_matrix_is_one_table_worst_first(run_plugin, pytester, flags):
    run = run_plugin(FILES | {"m.eval.yaml": MARKETS}, *flags)
    assert [spec["path"] for spec in run.results["specs"]] == [f"m.eval.yaml[{name}]" for name in ("NO", "FR", "DE")]
    run.stdout.fnmatch_lines(["*market*Outcome*accuracy*", "*FR*failed*0.5000*accuracy", "*NO*passed*"])
    summary = (pytester.path / "model-eval-report" / "summary.md").read_text("utf-8")
    assert summary.index("| FR | failed") < summary.index("| NO | passed") and summary.count("<details>") == 1
    assert "m.eval.yaml: 3 specs" in (pytester.path / "model-eval-report" / "report.html").read_text("utf-8")


def test_a_combination_can_be_selected_and_is_annotated_on_its_file(run_plugin, monkeypatch):
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    assert run_plugin(FILES | {"m.eval.yaml": MARKETS}, "m.eval.yaml::DE").ret == 0
    run_plugin({}, "m.eval.yaml::FR::accuracy").stdout.fnmatch_lines(["::error file=m.eval.yaml,line=1,*"])


def test_a_deselected_combination_is_not_shown_as_passed(run_plugin):
    run = run_plugin(FILES | {"m.eval.yaml": MARKETS}, "--deselect", "m.eval.yaml::FR")
    run.stdout.fnmatch_lines(["  FR  * skipped *deselected"])
    assert run.results["specs"][1]["matrix"] == {"market": "FR"}
