"""The whole process beside tools that also gate a model and write a report, on the same Parquet file."""

import numpy as np

from benchmarks.cases.classification import whole_process
from benchmarks.harness import Case, Process

START = """
import json, os
os.environ.update(DO_NOT_TRACK="1", MLFLOW_DISABLE_TELEMETRY="true", EVIDENTLY_DISABLE_TELEMETRY="1", MPLBACKEND="Agg")
import pandas as pd
table = pd.read_parquet("test.parquet").drop(columns="id")
scores = [name for name in table if name.startswith("p_")]
"""
# Given a table of predictions, MLflow judges only the decisions, so it does less than the others.
MLFLOW = """
import mlflow
from mlflow.models import MetricThreshold
mlflow.set_tracking_uri("sqlite:///mlflow.db")
decided = pd.DataFrame({"label": table.label, "prediction": table[scores].to_numpy().argmax(1)})
with mlflow.start_run():
    result = mlflow.models.evaluate(data=decided, targets="label", predictions="prediction", model_type="classifier")
limits = {"accuracy_score": MetricThreshold(threshold=0.5, greater_is_better=True)}
mlflow.validate_evaluation_results(limits, result)
print(json.dumps({"accuracy": result.metrics["accuracy_score"]}))
"""
EVIDENTLY = """
from evidently import DataDefinition, Dataset, MulticlassClassification, Report
from evidently.metrics import Accuracy, F1Score, RocAuc
from evidently.tests import gte
table = table.assign(label="p_" + table.label.astype(str), prediction=table[scores].idxmax(axis=1))
task = MulticlassClassification(target="label", prediction_labels="prediction", prediction_probas=scores)
data = Dataset.from_pandas(table, data_definition=DataDefinition(classification=[task]))
report = Report([metric(tests=[gte(0.5)]) for metric in (Accuracy, F1Score, RocAuc)]).run(data)
report.save_html("evidently.html")
print(json.dumps({"accuracy": report.dict()["metrics"][0]["value"]}))
"""


def gate_tools(folder, size):
    ours = whole_process(np.float32)(folder, size)["ours"]
    peers = {"MLflow": MLFLOW, "Evidently": EVIDENTLY}
    return {"ours": ours} | {name: Process(folder, "-c", START + script) for name, script in peers.items()}


CASES = [Case("pytest: 10 classes, beside gate tools", gate_tools, headline=(10_000, 1_000_000))]
