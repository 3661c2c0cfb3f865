"""Write this example's synthetic sentences, and the tags of two simulated models."""

import random
from itertools import product
from pathlib import Path

HERE = Path(__file__).parent
PEOPLE = ["Ada Okafor", "Bruno", "Chen Wei", "Dara van Dijk", "Elif Kaya", "Farid", "Greta Lind", "Hugo Marsh"]
FIRMS = ["Northwind Mills", "Acme", "Blue Heron Bank", "Kestrel Air", "Orbit Labs"]
PLACES = ["Lagos", "New York", "Porto", "Buenos Aires", "Oslo"]
LINKS = [("joined", "in"), ("will leave", "for"), ("sued", "after a visit to")]


def chunk(text, kind):
    return [(word, f"{'I' if index else 'B'}-{kind}" if kind else "O") for index, word in enumerate(text.split())]


def write(name, sentences, slip=0.0, seed=0):
    """With probability `slip`, a stretch gets a type at random."""
    luck, blocks = random.Random(seed), []
    for sentence in sentences:
        guessed = [
            (text, luck.choice(["PER", "ORG", "LOC", None]) if luck.random() < slip else kind)
            for text, kind in sentence
        ]
        blocks.append("".join(f"{word} {tag}\n" for stretch in guessed for word, tag in chunk(*stretch)))
    (HERE / name).write_text("\n".join(blocks))


sentences = [
    [(person, "PER"), (verb, None), (firm, "ORG"), (link, None), (place, "LOC")]
    for person, firm, place, (verb, link) in product(PEOPLE, FIRMS, PLACES, LINKS)
]
random.Random(0).shuffle(sentences)
write("train.conll", sentences[60:120])
write("test.conll", sentences[:60])
write("candidate.conll", sentences[:60], slip=0.06, seed=1)
write("production.conll", sentences[:60], slip=0.14, seed=2)
