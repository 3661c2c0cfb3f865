"""Faults that real files have, put into a project's rows."""

BAD_CELLS = (None, "oops", "nan", "#N/A", -1, "1.25", "Bee", "[1, 2")


def damage(project):
    """One or two faults, each in a few rows, so that several batches have them. Returns what was done."""
    random = project.random
    done = []
    for _ in range(random.randint(1, 2)):
        role = random.choice(["test", "predictions", "baseline"])
        rows = project.tables[role]
        fault = random.choice([_bad_cells, _bad_cells, _bad_cells, _lost_rows, _repeated_rows])
        done.append((role, fault(rows, random.sample(range(len(rows)), random.choice([1, 3, 9])), random)))
    return done


def _bad_cells(rows, chosen, random):
    change = {random.choice(list(rows[0])): random.choice(BAD_CELLS)}
    for row in chosen:
        rows[row] = rows[row] | change
    return change


def _lost_rows(rows, chosen, _):
    rows[:] = [row for number, row in enumerate(rows) if number not in chosen]
    return "lost rows"


def _repeated_rows(rows, chosen, _):
    rows += [rows[row] for row in chosen]
    return "repeated rows"
