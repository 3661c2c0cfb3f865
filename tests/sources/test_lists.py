import numpy as np
import pandas as pd
import pytest

from pytest_modeleval.core.errors import InputError
from pytest_modeleval.sources.building import table_of
from pytest_modeleval.sources.values.lists import is_list_sql, is_written_list
from pytest_modeleval.sources.workspace import Workspace, literal
from tests.support import assert_error

LISTS = {
    "[np.int64(1), np.int64(-2)]": ["1", "-2"],
    "[np.float32(0.5), np.float64(1e-05), np.float64(nan)]": ["0.5", "1e-05", "nan"],
    """[np.str_('a, b'), np.str_("it's (so)")]""": ["a, b", "it's (so)"],
    "[np.True_, np.False_]": ["True", "False"],
    "array([1, 2], dtype=int32)": ["1", "2"],
    "array(['cat', 'dog'], dtype='<U3')": ["cat", "dog"],
    "array([0.25, 1.  ,\n       0.5 ], dtype=float32)": ["0.25", "1.", "0.5"],
    "array([], shape=(0,), dtype=float64)": [],
    "tensor([0.1000, 0.9000], device='cuda:0',\n       grad_fn=<SoftmaxBackward0>)": ["0.1000", "0.9000"],
    "tensor([ True, False])": ["True", "False"],
    "tensor([3], dtype=torch.int32)": ["3"],
    "tensor([[1, 2],\n        [3, 4]])": ["[1, 2]", "[3, 4]"],
    "tf.Tensor([1 2], shape=(2,), dtype=int32)": ["1", "2"],
    "[tensor(1, device='cuda:0'), tensor(2, device='cuda:0')]": ["1", "2"],
    "[array([1, 2]), array([3], dtype=int8)]": ["array([1, 2])", "array([3])"],
    "[array([1, 2]) array([3])]": ["array([1, 2])", "array([3])"],
    "(1, 0, 0)": ["1", "0", "0"],
    "('cat',)": ["cat"],
    "(np.int64(1), np.int64(2))": ["1", "2"],
    "()": [],
    "{'cat', 'dog'}": ["cat", "dog"],
    "{3}": ["3"],
    "frozenset({1, 2})": ["1", "2"],
    "set()": [],
    "['tensor(1)', 'Wait', '...', 'a ... b', ', dtype=int']": ["tensor(1)", "Wait", "...", "a ... b", ", dtype=int"],
    "[loud (outside), quiet]": ["loud (outside)", "quiet"],
}
TEXTS = [
    *("(laughs)", "(yes, no)", "(1)", "(1,000)", "(1), (2)", "(555) 010, (2)", '("Hello, world")', "(...)"),
    *("{name}", "{}", "{'a': 1}", "{ a / b }", "{1}, {2}", "array (solar)", "set(theory)", "tensor(3)"),
]


@pytest.fixture(scope="module")
def workspace():
    with Workspace() as opened:
        yield opened


@pytest.mark.parametrize("text", [*LISTS, *TEXTS])
def test_python_and_sql_agree_on_what_is_a_list(workspace, text):
    assert is_written_list(text) == workspace.rows(f"SELECT {is_list_sql(literal(text))}")[0][0] == (text in LISTS)


@pytest.mark.parametrize(("text", "entries"), LISTS.items())
def test_a_printout_has_its_entries(workspace, text, entries):
    assert table_of({"tags": [text]}, "test", workspace).explode("tags")[0].texts("tags").tolist() == entries


@pytest.mark.parametrize(
    "text",
    [str(np.arange(2000)), repr(np.arange(2000)), str(np.array(["a"] * 2000)), "tensor([1,  ..., 9])", "tensor([1, 0"],
)
def test_a_printout_that_was_cut_short_is_an_error(workspace, text):
    with pytest.raises(InputError, match=r"row 2.*not a whole list.*tolist"):
        table_of({"tags": ["[1]", text]}, "test", workspace).explode("tags")


def run_table(run_spec, task, **columns):
    content = pd.DataFrame(columns).to_csv(index=False).encode()
    return run_spec(f"{{task: {task}, dataset: {{splits: {{test: t.csv}}}}}}", {"t.csv": content})


def test_printed_indicators_are_no_class_names(run_spec):
    truth = [list(row) for row in np.array([[1, 0, 0], [0, 1, 1]])]
    result = run_table(run_spec, "multilabel", label=truth, prediction=["tensor([0, 1, 1])"] * 2)
    assert result["f1_micro"] == pytest.approx(4 / 7)


@pytest.mark.parametrize(
    ("truth", "predicted"),
    [
        ([3, 4], ["tensor(3, device='cuda:0')", "tensor([3])"]),
        (["np.str_('cat')", "np.str_('dog')"], ["cat", "cat"]),
        ([True, False], ["np.True_", "np.True_"]),
    ],
)
def test_a_printed_scalar_is_its_label(run_spec, truth, predicted):
    assert run_table(run_spec, "multiclass", label=truth, prediction=predicted)["accuracy"] == 0.5


def test_a_printed_scalar_is_its_number(run_spec):
    predicted = ["tensor(1.5000, grad_fn=<AddBackward0>)", "np.float32(2.5)", "3.5"]
    assert run_table(run_spec, "regression", label=[1, 2, 3], prediction=predicted)["mae"] == 0.5


def test_a_printed_array_is_no_class(run_spec):
    one_hot = ["tensor([1, 0])", "tensor([0, 1])"]
    assert_error(run_table(run_spec, "multiclass", label=one_hot, prediction=one_hot), "line 2", "a list where one")
