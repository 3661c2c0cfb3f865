"""Make synthetic daily sales of 24 products, forecast them twice, and write the files that demand.eval.yaml reads."""

from pathlib import Path

import numpy as np
import pandas as pd

HERE = Path(__file__).parent
PRODUCTS, PAST, AHEAD, WEEK = 24, 56, 14, 7

random = np.random.default_rng(0)
days = pd.date_range("2024-01-01", periods=PAST + AHEAD)
sales = random.poisson(random.lognormal(3.5, 0.6, (PRODUCTS, 1)) * np.where(days.day_of_week >= 5, 1.5, 1))
products = [f"sku-{number:02}" for number in range(PRODUCTS)]
table = pd.DataFrame(sales, pd.Index(products, name="product"), days.rename("day")).stack().to_frame("sales")
is_past = table.index.get_level_values("day") < days[PAST]
table[is_past].to_csv(HERE / "history.csv")
test = table[~is_past]
test.to_csv(HERE / "test.csv")

# Production repeats the last week, and the candidate takes each weekday's mean.
weeks = sales[:, :PAST].reshape(PRODUCTS, -1, WEEK)
for name, week, variance in (("production", weeks[:, -1], 2), ("candidate", weeks.mean(1), 1.125)):
    point = np.tile(week, AHEAD // WEEK).ravel()
    reach = 1.2816 * np.sqrt(variance * point)
    forecast = test[[]].assign(prediction=point, low=point - reach, high=point + reach)
    forecast.to_csv(HERE / f"{name}.csv", float_format="%.1f")
