"""Train two models that tag a digit's picture with its traits, and write the files that traits.eval.yaml reads.

The pictures are the handwritten digits that ship with scikit-learn: E. Alpaydin and C. Kaynak, "Optical Recognition of
Handwritten Digits", UCI Machine Learning Repository, CC BY 4.0. The traits are derived from each picture's digit.
"""

from pathlib import Path

import pandas as pd
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.multiclass import OneVsRestClassifier
from sklearn.neural_network import MLPClassifier

HERE = Path(__file__).parent
TRAITS = {"even": [0, 2, 4, 6, 8], "large": [7, 8, 9], "looped": [0, 6, 8, 9], "prime": [2, 3, 5, 7]}

digits = load_digits(as_frame=True)
pixels = digits.data.rename_axis("id") / 16
marks = pd.DataFrame({trait: digits.target.isin(members) for trait, members in TRAITS.items()}, pixels.index)
labels = marks.apply(lambda row: "|".join(row.index[row]), axis=1).rename("traits")
train, test = train_test_split(pixels.index.sort_values(), test_size=300, random_state=0)
labels[train].to_csv(HERE / "train.csv")
labels[test].to_csv(HERE / "test.csv")

models = {
    "production": OneVsRestClassifier(LogisticRegression(max_iter=1000)),
    "candidate": MLPClassifier(hidden_layer_sizes=[64], max_iter=1000, random_state=0),
}
for name, model in models.items():
    probabilities = model.fit(pixels.loc[train], marks.loc[train]).predict_proba(pixels.loc[test])
    table = pd.DataFrame(probabilities, test, marks.columns).add_prefix("p_")
    table.to_csv(HERE / f"{name}.csv", float_format="%.3g")
