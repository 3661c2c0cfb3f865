import json
from pathlib import Path

import numpy as np
import pytest

from pytest_modeleval import evaluate
from tests.cli.conftest import written

EXAMPLES = Path(__file__).parents[2] / "examples"


def lines(*records):
    return "\n".join(map(json.dumps, records))


@pytest.mark.parametrize(
    ("content", "task", "predictions"),
    [
        ("y_true,y_pred\na,a\nb,b\nc,a\n", "multiclass", {"label": "y_pred"}),
        ("Report\n\nActual;Predicted\na;a\nb;b\nc;a\n", "multiclass", {"label": "Predicted"}),
        ("id,kind,predicted_kind,size\n1,a,a,3\n2,b,b,4\n3,c,a,5\n", "multiclass", {"label": "predicted_kind"}),
        ("label,p_a,p_b,p_c\na,.8,.1,.1\nb,.1,.8,.1\nc,.5,.1,.4\n", "multiclass", {"probabilities": "p_*"}),
        ("label,logit_0,logit_1,logit_2\n0,3,1,1\n1,-1,2,0\n2,1,0,0\n", "multiclass", {"logits": "logit_*"}),
        ("label,c,b,a\na,.1,.1,.8\nb,.1,.8,.1\nc,.4,.1,.5\n", "multiclass", {"probabilities": ["a", "b", "c"]}),
        ('label,probs\na,"[0.8, 0.1, 0.1]"\nb,"[0, 1, 0]"\nc,"[0, 0, 1]"\n', "multiclass", {"probabilities": "probs"}),
        ("site,left,predicted\nx,yes,yes\ny,no,no\nx,no,yes\n", "binary", {"label": "predicted"}),
        ("target,prediction\n0,0.2\n1,0.9\n1,0.4\n", "binary", {"probabilities": "prediction"}),
        ("churn,score\nyes,4.5\nno,-1\nyes,0\n", "binary", {"scores": "score"}),
        ("label,pred,prob\nad,ad,.9\nok,ok,.2\nok,ad,.6\n", "binary", {"label": "pred", "probabilities": "prob"}),
        ("label,prediction,credit_score\n0,0,700\n1,1,500\n1,0,650\n", "binary", {"label": "prediction"}),
        ("price,forecast\n1.5,2\n30,28.5\n-4,-4\n", "regression", {"label": "forecast"}),
        ("qid,doc,rel,score\n1,a,1,.9\n1,b,0,.1\n2,a,0,.7\n2,b,2,.6\n", "ranking", {"scores": "score"}),
        ("ref,hyp\na b c,a b\nd e,d e\nf g h,f g h\n", "transcription", {"label": "hyp"}),
        ("tags,pred\nB-X I-X O,B-X I-X O\nB-Y O,O O\n", "tagging", {"label": "pred"}),
        ('labels,preds\n"[""a"", ""b""]","[""a""]"\n"[""c""]","[""c""]"\n', "multilabel", {"label": "preds"}),
    ],
)  # fmt: skip
def test_it_writes_a_spec_that_passes(init, content, task, predictions):
    code, output = init({"t.csv": content}, "t.csv")
    assert code == 0, output
    spec = written()
    assert (spec["task"], spec["predictions"]) == (task, predictions)
    assert f"The task is {task}" in output


@pytest.mark.parametrize(
    ("task", "arguments"),
    [
        ("multiclass", ["digits/test.parquet", "--predictions", "digits/candidate.csv"]),
        ("tagging", ["tagging/test.conll", "--predictions", "tagging/candidate.conll"]),
        ("detection", ["detection/test.json", "--format=coco", "--predictions", "detection/candidate.json"]),
        ("transcription", ["transcription/test.txt", "--format=kaldi", "--predictions", "transcription/candidate.txt"]),
    ],
)  # fmt: skip
def test_on_the_examples(init, task, arguments):
    code, output = init({}, *(name if name[0] == "-" else EXAMPLES / name for name in arguments))
    assert code == 0, output
    assert written("test.eval.yaml")["task"] == task


def test_a_worse_model_fails_its_gates(init):
    truth = "sample_id,kind\n" + "".join(f"s{row},{'abc'[row % 3]}\n" for row in range(100))

    def wrong(count):
        return "sample_id,kind\n" + "".join(f"s{n},{'abc'[(n + (n < count)) % 3]}\n" for n in reversed(range(100)))

    init(
        {"data/t.csv": truth, "p.csv": wrong(10), "evals/keep": ""},
        "data/t.csv",
        "--predictions=p.csv",
        "-oevals/a.eval.yml",
    )
    assert written("evals/a.eval.yml")["gates"][0] == {"metric": "accuracy", "min": "0.88"}
    Path("p.csv").write_text(wrong(13))
    assert evaluate("evals/a.eval.yml").outcome == "failed"


def test_the_suggested_gates_are_valid(init):
    init({"t.csv": "label,prediction,site\n" + "a,a,x\nb,b,y\nc,c,x\n" * 20}, "t.csv")
    spec = Path("t.eval.yaml")
    spec.write_text(spec.read_text().replace("#  - ", "  - ").replace("# baseline:", "baseline:"))
    assert evaluate(spec, update_baseline=True).outcome == "passed"
    assert len(written()["gates"]) == 6


def test_arrays_and_aggregates(init):
    np.save("y.npy", [0, 1, 2])
    np.save("p.npy", np.eye(3) * 0.7 + 0.1)
    assert init({}, "y.npy", "--predictions=p.npy")[0] == 0
    assert written("y.eval.yaml")["predictions"]["probabilities"] == "*"
    assert (
        init({"t.jsonl": lines({"id": 1, "cost, $": 2}, {"id": 2, "cost, $": 4})}, "t.jsonl", "--task=values")[0] == 0
    )
    assert written()["gates"] == [
        {"metric": "mean(cost, $)", "min": "2.85", "max": "3.15"},
        {"metric": "examples", "min": "2"},
    ]


def test_names_stay_text(init):
    files = {"t.jsonl": lines(*({"a: #\nb": name, "*": name} for name in ("[no", "[no", "{", "{")))}
    assert init(files, "t.jsonl", "--label=a: #\nb", "--prediction=*", "--positive={")[0] == 0
    assert written()["options"] == {"positive": "{"}


def test_leakage_is_told_and_not_switched_off(init):
    files = {"t.csv": "id,x,label,prediction\nk,1,a,a\nm,2,b,b\n", "train.csv": "id,x,label\nk,1,a\nn,3,b\n"}
    assert "leakage check 'id'" in init(files, "t.csv", "--train=train.csv")[1]
    assert evaluate("t.eval.yaml").outcome == "failed"


@pytest.mark.parametrize(
    ("content", "arguments", "phrase"),
    [
        ("a,b,c\n1,2,3\n", [], "--label"),
        ("label,b,c\n1,2,3\n", [], "--prediction"),
        ("label,prediction\n", [], "no rows"),
        ("label,prediction\na,a\n,b\n", [], "line 3"),
        ("label,prediction\na,a\n", ["--label=lable"], "'label'"),
        ("label,prediction\na,a\n", ["--train=absent.csv"], "absent.csv"),
        ("label,prediction\na,a\n", ["--output=t.yaml"], ".eval.yaml"),
        ("label,prediction\na,a\n", ["--output=absent/t.eval.yaml"], "no folder"),
    ],
)
def test_bad_input_writes_nothing(init, tmp_path, content, arguments, phrase):
    code, output = init({"t.csv": content}, "t.csv", *arguments)
    assert (code, [file.name for file in tmp_path.iterdir()]) == (2, ["t.csv"])
    assert phrase in output


def test_it_never_overwrites(init):
    assert init({"t.csv": "label,prediction\na,a\n", "t.eval.yaml": "mine"}, "t.csv")[0] == 2
    assert Path("t.eval.yaml").read_text() == "mine"
