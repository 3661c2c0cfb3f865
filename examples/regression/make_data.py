"""Train two regressors, and write the files that diabetes.eval.yaml reads.

The data are the diabetes measurements that ship with scikit-learn: B. Efron, T. Hastie, I. Johnstone and
R. Tibshirani, "Least Angle Regression", Annals of Statistics, 2004.
"""

from pathlib import Path

from sklearn.datasets import load_diabetes
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import train_test_split

HERE = Path(__file__).parent

table = load_diabetes(as_frame=True, scaled=False).frame.rename(columns={"target": "progression"}).rename_axis("id")
train, test = train_test_split(table, test_size=0.4, random_state=0)
train.to_csv(HERE / "train.csv", float_format="%g")
test.to_csv(HERE / "test.csv", float_format="%g")

for name, features in {"production": ["bmi", "bp"], "candidate": table.columns.drop("progression")}.items():
    model = LinearRegression().fit(train[features], train.progression)
    test[[]].assign(prediction=model.predict(test[features])).to_csv(HERE / f"{name}.csv", float_format="%.1f")
