"""Make synthetic loans, train two models of default, and write the files that loans.eval.yaml reads."""

from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression

HERE = Path(__file__).parent
LOANS, TESTED = 6000, 1500

random = np.random.default_rng(0)
table = pd.DataFrame(
    {
        "sex": random.choice(["female", "male"], LOANS),
        "amount": random.lognormal(8.5, 0.6, LOANS).round(-2).astype(int),
        "debt_ratio": random.beta(2, 5, LOANS).round(2),
        "late_payments": random.poisson(0.7, LOANS),
        "enquiries": random.poisson(1.5, LOANS),
    }
).rename_axis("id")
log_odds = 7 * table.debt_ratio + 1.1 * table.late_payments + 0.25 * table.enquiries - 5.5
table["outcome"] = np.where(random.logistic(size=LOANS) < log_odds, "default", "repaid")
train, test = table[:-TESTED], table[-TESTED:]
test.to_csv(HERE / "test.csv")

known = ["debt_ratio", "late_payments"]
for name, features in {"production": known, "candidate": [*known, "enquiries"]}.items():
    model = LogisticRegression(C=100).fit(train[features], train.outcome == "default")
    test[[]].assign(risk=model.predict_proba(test[features])[:, 1]).to_csv(HERE / f"{name}.csv", float_format="%.4f")
