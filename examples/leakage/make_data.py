"""Write synthetic support tickets. Two of the evaluated ones are reworded copies of training tickets."""

import csv
import random
from datetime import date, timedelta
from pathlib import Path

PROBLEMS = {
    "card": ["my card was declined", "the new card never arrived", "a machine swallowed my card"],
    "transfer": ["my transfer is still pending", "the money went to the wrong account", "a payment came back"],
    "login": ["the app rejects my password", "no code reaches my phone", "I am locked out"],
}
PLACES = ["Oslo", "Lima", "Accra", "Hanoi", "Porto", "Quito", "Perth", "Osaka", "Tunis", "Leeds", "Cusco"]
WORDS = "amber birch cedar delta ember fjord grove heron inlet juniper kestrel lagoon meadow nectar orchid".split()  # noqa: SIM905

rng = random.Random(0)
tickets = []
for number in range(160):
    label = rng.choice(list(PROBLEMS))
    text = f"In {rng.choice(PLACES)} {rng.choice(PROBLEMS[label])}, reference {' '.join(rng.sample(WORDS, 5))}"
    opened = date(2024, 1, 1) + timedelta(days=number)
    tickets.append(
        {"id": f"T{number:03}", "customer": f"C{number // 2:02}", "opened": opened, "text": text, "label": label}
    )
train, test = tickets[:120], tickets[120:]
for copy, original in zip(test[:2], train[5:7], strict=True):
    copy |= {"text": f"{original['text'].upper()}, thanks", "label": original["label"]}
for row, ticket in enumerate(test):
    ticket["prediction"] = ticket["label"] if row < 2 or rng.random() < 0.8 else rng.choice(list(PROBLEMS))
for name, rows in (("train.csv", train), ("test.csv", test)):
    with (Path(__file__).parent / name).open("w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]), lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)
