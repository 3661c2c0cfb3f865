"""Write this example's synthetic questions about parcels, and the answers that two real models give to them.

It needs `torch` and `transformers`, and downloads Google's FLAN-T5 models (Apache 2.0). The spec needs neither.
"""

import json
import random
from pathlib import Path

from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

HERE = Path(__file__).parent
MODELS = {"production.jsonl": "google/flan-t5-small", "candidate.jsonl": "google/flan-t5-base"}
PEOPLE = ["Ada Moreno", "Ben Okafor", "Chen Wei", "Dana Novak", "Emil Berg", "Farah Khan", "Gus Tanaka", "Ines Costa"]
TOWNS = ["Leeds", "Porto", "Graz", "Turku", "Ghent", "Lyon", "Malmo", "Bari"]
GOODS = ["desk lamps", "wool blankets", "coffee grinders", "garden chairs", "bicycle pumps", "paint brushes"]
DAYS = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday"]
CAUSES = ["a flooded road", "a customs check", "a broken scanner", "a missing label", "heavy snow"]
NUMBERS = {"two": "2", "three": "3", "four": "4", "six": "6", "nine": "9"}


def questions_about_a_parcel(luck):
    buyer, neighbour, driver = luck.sample(PEOPLE, 3)
    origin, depot, home = luck.sample(TOWNS, 3)
    promised, arrived = (DAYS[day] for day in sorted(luck.sample(range(len(DAYS)), 2)))
    ordered, broken = (list(NUMBERS)[place] for place in sorted(luck.sample(range(len(NUMBERS)), 2), reverse=True))
    goods = luck.choice(GOODS)
    cause = luck.choice(CAUSES)
    note = (
        f"{buyer} of {home} ordered {ordered} {goods} from our {origin} warehouse for {promised}. After {cause} held "
        f"the van in {depot}, {driver} left the parcel with {neighbour} next door on {arrived}. We will replace the "
        f"{broken} that were damaged."
    )
    asked = [
        ("person", "Who received the parcel?", [neighbour]),
        ("person", "Who delivered the parcel?", [driver]),
        ("place", "Where was the parcel sent from?", [origin, f"{origin} warehouse", f"our {origin} warehouse"]),
        ("place", "Where was the parcel delayed?", [depot, f"in {depot}"]),
        ("day", "On which day did the parcel arrive?", [arrived]),
        ("day", "On which day was the parcel due?", [promised]),
        ("number", f"How many {goods} were damaged?", [broken, NUMBERS[broken]]),
        ("reason", "Why was the parcel late?", [cause, f"{cause} held the van", f"{cause} held the van in {depot}"]),
    ]
    return [{"topic": topic, "prompt": f"{note}\n\n{text}", "answers": answers} for topic, text, answers in asked]


def answers_of(name, prompts):
    tokenizer = AutoTokenizer.from_pretrained(name)
    model = AutoModelForSeq2SeqLM.from_pretrained(name)
    tokens = model.generate(**tokenizer(prompts, return_tensors="pt", padding=True), max_new_tokens=16, do_sample=False)
    return tokenizer.batch_decode(tokens, skip_special_tokens=True)


def write(name, records):
    (HERE / name).write_text("".join(json.dumps(record) + "\n" for record in records))


luck = random.Random(0)
rows = [
    {"id": f"p{parcel:02}-{number}", "parcel": f"p{parcel:02}", **question}
    for parcel in range(30)
    for number, question in enumerate(luck.sample(questions_about_a_parcel(luck), 4))
]
write("test.jsonl", rows)
for file, name in MODELS.items():
    answers = answers_of(name, [row["prompt"] for row in rows])
    write(file, [{"id": row["id"], "prediction": answer} for row, answer in zip(rows, answers, strict=True)])
