import pytest

from tests.support import assert_error, check

FILES = {
    "t.csv": """
    label,prediction,Country,device,age
    a,a,FR,web,17
    a,b,FR,web,18
    b,b,FR,app,39.5
    a,a,NO,web,40
    b,b,NO,app,70
    b,a,,web,
    """
}
START = "task: multiclass\ndataset: {splits: {test: t.csv}}\n"


def test_slices_are_reported_and_empty_cells_are_one(run_spec):
    result = run_spec(START + "slices: [country, [device, country]]", FILES)
    assert [result.find("accuracy", country=name).value for name in ("FR", "NO", "")] == [2 / 3, 1, 0]
    crossed = result.find("accuracy", country="FR", device="web")
    assert (crossed.value, crossed.support) == (0.5, 2)


def test_bins_cut_a_numeric_column(run_spec):
    result = run_spec(START + "slices: [age]\nbins: {age: [18, 40]}", FILES)
    rows = {row.slice["age"]: row.support for row in result.metrics if row.metric == "accuracy" and row.slice}
    assert rows == {"under 18": 1, "18 to under 40": 2, "from 40": 2, "": 1}


@pytest.mark.parametrize(
    ("gate", "outcome", "phrase"),
    [
        ("metric: accuracy, slice: country, min: 0.6", "failed", "country=(empty)"),
        ("metric: accuracy, slice: country, min: 0.6, min_support: 2", "passed", "Not judged"),
        ("metric: accuracy, where: {country: NO}, min: 1", "passed", "country=NO"),
        ("metric: accuracy, where: {country: [NO, FR]}, min: 0.9", "failed", "0.8000"),
        ("metric: recall, classes: all, slice: device, where: {country: FR}, min: 0.6", "failed", "class a"),
    ],
)
def test_sliced_gates(run_spec, gate, outcome, phrase):
    found = check(run_spec(START + f"gates: [{{name: g, {gate}}}]", FILES), "g")
    assert (found.outcome, phrase in found.message) == (outcome, True), found.message


@pytest.mark.parametrize(
    ("gate", "phrase"),
    [
        ("metric: accuracy, slice: contry, min: 0", "'Country'"),
        ("metric: accuracy, where: {country: [FR, DE]}, min: 0", "'DE'"),
        ("metric: accuracy, slice: country, min: 0, min_support: 4", "min_support"),
        ("metric: kappa, slice: device, min: -1", "device=app"),
        ("metric: accuracy, slice: country, max_gap: 0.5, min_support: 3", "two slices"),
    ],
)
def test_a_slice_that_cannot_be_judged_is_an_error(run_spec, gate, phrase):
    assert_error(run_spec(START + f"gates: [{{{gate}}}]", FILES), phrase)
