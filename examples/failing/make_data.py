"""Write synthetic customers and two churn models. The candidate's pipeline mixes up one area code's customers."""

from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression

HERE = Path(__file__).parent
COUNT = 6000

random = np.random.default_rng(0)
customers = pd.DataFrame(
    {
        "area_code": random.choice([212, 305, 415, 617, 808], COUNT),
        "plan": random.choice(["basic", "family", "business"], COUNT),
        "months": random.integers(1, 72, COUNT),
        "support_calls": random.poisson(2, COUNT),
    }
).rename_axis("id")
risk = 1.6 * customers.support_calls - 0.04 * customers.months - 3.5
customers["label"] = (risk + random.logistic(size=COUNT) > 0).astype(int)
train, test = customers[: COUNT // 2], customers[COUNT // 2 :]
test.to_csv(HERE / "test.csv")

features = ["months", "support_calls"]
model = LogisticRegression().fit(train[features], train.label)
broken = test.copy()
broken.loc[test.area_code == 415, features] = random.permutation(test.loc[test.area_code == 415, features])
for name, served in {"production": test, "candidate": broken}.items():
    outputs = test[[]].assign(p=model.predict_proba(served[features])[:, 1])
    outputs.to_csv(HERE / f"{name}.csv", float_format="%.3g")
