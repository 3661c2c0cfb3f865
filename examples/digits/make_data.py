"""Train two digit classifiers, and write the files that digits.eval.yaml reads.

The data are the handwritten digits that ship with scikit-learn: E. Alpaydin and C. Kaynak, "Optical Recognition of
Handwritten Digits", UCI Machine Learning Repository, CC BY 4.0.
"""

from pathlib import Path

import pandas as pd
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier

HERE = Path(__file__).parent

digits = load_digits(as_frame=True)
pixels = digits.data.astype(int).rename_axis("id")
ink = pd.qcut(pixels.sum(axis=1), 3, labels=["light", "medium", "heavy"])
table = pixels.assign(label=digits.target, ink=ink)
train, test = train_test_split(table, test_size=0.4, random_state=0, stratify=table.label)
train.to_parquet(HERE / "train.parquet", compression="zstd")
test.to_parquet(HERE / "test.parquet", compression="zstd")

models = {
    "production": LogisticRegression(C=0.1, max_iter=1000),
    "candidate": MLPClassifier(hidden_layer_sizes=[128], max_iter=1000, random_state=0),
}
for name, model in models.items():
    model.fit(train[pixels.columns] / 16, train.label)
    probabilities = model.predict_proba(test[pixels.columns] / 16)
    columns = [f"p_{digit}" for digit in model.classes_]
    pd.DataFrame(probabilities, test.index, columns).to_csv(HERE / f"{name}.csv", float_format="%.3g")
