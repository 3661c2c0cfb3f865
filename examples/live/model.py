"""A scikit-learn pipeline. It is trained on import to keep the example small; yours would be loaded here."""

from pathlib import Path

import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

train = pd.read_csv(Path(__file__).with_name("train.csv"), index_col="id")
is_malignant = train.pop("diagnosis") == "malignant"
pipeline = make_pipeline(StandardScaler(), LogisticRegression()).fit(train, is_malignant)


def predict(batch):
    return pipeline.predict_proba(pd.DataFrame(batch)[train.columns])[:, 1]
