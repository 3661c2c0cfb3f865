"""Write the files that assistant.eval.yaml reads. The data are synthetic: no model or judge made them."""

from pathlib import Path

import numpy as np
import pandas as pd

HERE = Path(__file__).parent
PROMPTS = 120

random = np.random.default_rng(0)
prompts = pd.DataFrame({"topic": random.choice(["billing", "shipping", "returns"], PROMPTS)}).rename_axis("id")
prompts.to_csv(HERE / "prompts.csv")

ease = random.normal(0, 0.7, PROMPTS)
for name, (quality, latency) in {"production": (3.7, 900), "candidate": (4.1, 800)}.items():
    prompts[[]].assign(
        judge_score=np.clip(np.round(quality + ease + random.normal(0, 0.4, PROMPTS)), 1, 5).astype(int),
        latency_ms=(latency * random.lognormal(0, 0.3, PROMPTS)).astype(int),
        cost=random.gamma(9, 0.0004, PROMPTS).round(5),
    ).to_csv(HERE / f"{name}.csv")
