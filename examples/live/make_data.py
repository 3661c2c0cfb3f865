"""Write this example's files from the Wisconsin breast cancer data (Wolberg, Street and Mangasarian; CC BY 4.0).

The data ship with scikit-learn. `production.csv` holds the predictions of a shallow tree, to serve as the baseline.
"""

from pathlib import Path

from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import train_test_split
from sklearn.tree import DecisionTreeClassifier

HERE = Path(__file__).parent

data = load_breast_cancer(as_frame=True)
features = data.data.filter(like="worst").rename(columns=lambda name: name.replace(" ", "_"))
table = features.assign(diagnosis=data.target_names[data.target]).rename_axis("id")
train, test = train_test_split(table, test_size=0.4, random_state=0, stratify=table.diagnosis)
train.to_csv(HERE / "train.csv")
test.to_csv(HERE / "test.csv")

tree = DecisionTreeClassifier(max_depth=2, random_state=0).fit(train[features.columns], train.diagnosis)
malignant = tree.predict_proba(test[features.columns])[:, 1]
test[[]].assign(p_malignant=malignant.round(6)).to_csv(HERE / "production.csv")
