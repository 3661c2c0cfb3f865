from tests.laws.samples import base

CLASSES = 3
SIDES = (20, 24, 50, 60, 110, 130)
COLUMNS = ("xmin", "ymin", "xmax", "ymax")


class Sample(base.Sample):
    """A true box is (corners, class, difficult), and a detection is (corners, class, score).

    Scores are distinct, since equal ones are ordered by image. True boxes do not overlap.
    """

    def draw_truth(self, number):
        random = self.random
        return [
            (
                _box(place, random.choice(SIDES)),
                base.draw_class(random, CLASSES, number),
                place and random.random() < 0.3,
            )
            for place in range(random.randint(number < 2, 3))
        ]

    def draw_output(self, truth):
        random = self.random
        guesses = [(box, label) for box, label, _ in truth for _ in range(random.randint(0, 2))]
        guesses += [(_box(5, 50), 0)] * random.randint(0, 1)
        return [(_shifted(box, random.randrange(24) / 2), label, random.random()) for box, label in guesses]

    def perfect_output(self, truth):
        # Under a limit on detections, none should be spent on a box that does not count.
        return [(box, label, 1.0) for box, label, difficult in truth if not difficult]

    def truth_rows(self, truth, names):
        rows = [_row(box, label, names) | {"difficult": int(difficult)} for box, label, difficult in truth]
        return rows or [dict.fromkeys([*COLUMNS, "label", "difficult"])]

    def output_rows(self, output, names):
        return [_row(box, label, names) | {"score": score} for box, label, score in output]

    def keys(self, names):
        return {"classes": names.classes[:CLASSES]}


def _box(place, side):
    return [200.0 * place, 0.0, 200.0 * place + side, float(side)]


def _shifted(box, step):
    return [box[0] + step, box[1], box[2] + step, box[3]]


def _row(box, label, names):
    return dict(zip(COLUMNS, box, strict=True)) | {"label": names.classes[label]}
