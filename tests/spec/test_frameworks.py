"""What frameworks hold. A stand-in has the methods of a PyTorch tensor, which is too large to install for this."""

import numpy as np
import polars as pl
import pytest

from pytest_modeleval import evaluate, score

TRUTH = [0, 0, 1, 1]
SCORES = [0.125, 0.5, 0.375, 0.75]


class Tensor:
    """As PyTorch's, it cannot become an array while it tracks gradients or is of bfloat16."""

    def __init__(self, values, dtype="bfloat16", requires_grad=True):
        self.values, self.dtype, self.requires_grad = values, dtype, requires_grad

    def __len__(self):
        return len(self.values)

    def __array__(self, dtype=None, copy=None):
        assert not self.requires_grad and self.dtype == "float32"
        return np.array(self.values, self.dtype)

    def detach(self):
        return Tensor(self.values, self.dtype, False)

    def cpu(self):
        return self

    def float(self):
        return Tensor(self.values, "float32", self.requires_grad)

    def is_floating_point(self):
        return True

    def element_size(self):
        return 4 if self.dtype == "float32" else 2


@pytest.mark.parametrize("outputs", [Tensor(SCORES), Tensor(SCORES, "float32"), list(map(Tensor, SCORES))])
def test_tensors_are_read(outputs):
    assert score("binary", Tensor(TRUTH), probabilities=outputs)["roc_auc"] == 0.75
    spec = {"task": "binary", "dataset": {"splits": {"test": {"label": TRUTH}}}, "predictions": {"scores": outputs}}
    assert evaluate(spec)["roc_auc"] == 0.75


def test_tensors_within_records_are_read():
    truth = [{"boxes": Tensor([[0, 0, 8, 8]]), "labels": [1]}]
    assert score("detection", truth, label=[truth[0] | {"scores": Tensor([0.5])}])["map"] == pytest.approx(1)


def test_a_lazy_frame_is_collected():
    frame = pl.LazyFrame({"label": TRUTH, "p": SCORES})
    spec = {"task": "binary", "dataset": {"splits": {"test": frame}}, "predictions": {"probabilities": "p"}}
    assert evaluate(spec)["roc_auc"] == 0.75
    assert score("binary", frame.select("label"), probabilities=frame.select("p"))["roc_auc"] == 0.75
