"""A gate's own weights do for that gate what `dataset.weight` does for all."""

import pytest

from tests.laws.files import Project
from tests.laws.support import evaluated, every_task, seeds

pytestmark = every_task


def findings(result):
    found = [finding for check in result.checks for finding in check.findings]
    return [(own.measured.value, own.measured.baseline, own.measured.support, own.p_value) for own in found]


@seeds(cost=30)
def test_a_gates_weight_equals_that_of_the_dataset(task, tmp_path, seed):
    project = Project(task, seed)
    del project.tables["train"]
    project.dataset["weight"] = "w"
    spec = project.spec(tmp_path, "csv")
    expected = findings(evaluated(spec))
    del spec["dataset"]["weight"]
    spec["gates"] = [gate | {"weight": "w"} for gate in spec["gates"]]
    found = findings(evaluated(spec, batch_rows=project.batch_rows(2)))
    assert found == [pytest.approx(own) for own in expected] != []
