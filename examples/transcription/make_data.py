"""Write this example's synthetic voice commands, and the transcripts of two simulated recognisers."""

import random
from itertools import product
from pathlib import Path

HERE = Path(__file__).parent
ACTIONS = ["Turn on", "Switch off", "Please check", "Remind me to fix"]
THINGS = ["the lights", "the heating", "the radio", "the fan"]
ROOMS = ["in the kitchen", "in the hall", "upstairs", "in the living room"]
TIMES = ["now.", "at four.", "in two hours.", "before eight tonight."]
MISHEARD = {"four": "for", "two": "to", "eight": "ate", "hall": "whole", "fan": "van", "off": "of", "the": "a"}


def heard(text, slip, luck):
    words = text.lower().rstrip(".").split()
    return " ".join(
        luck.choice([MISHEARD.get(word, word + "s")] * 3 + ["", f"{word} uh"]) if luck.random() < slip else word
        for word in words
    )


def write(name, utterances, slip=None):
    luck = random.Random(name)
    lines = [f"{key} {text if slip is None else heard(text, slip, luck)}" for key, text in utterances]
    (HERE / name).write_text("".join(" ".join(line.split()) + "\n" for line in lines))


commands = [" ".join(parts) for parts in product(ACTIONS, THINGS, ROOMS, TIMES)]
random.Random(0).shuffle(commands)
utterances = [(f"utt-{number:03}", text) for number, text in enumerate(commands)]
write("train.txt", utterances[80:200])
write("test.txt", utterances[:80])
write("candidate.txt", utterances[:80], slip=0.05)
write("production.txt", utterances[:80], slip=0.09)
