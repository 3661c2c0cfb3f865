"""Print how often gates block equal models, catch a real drop, and prove a model that is just past its limit."""

import argparse
from pathlib import Path

import numpy as np
from scipy.stats import binom

from benchmarks.simulation.worlds import WORLDS, World
from pytest_modeleval.engine.loading import load
from pytest_modeleval.engine.plan import make_plan
from pytest_modeleval.engine.python_spec import from_mapping
from pytest_modeleval.gates.judging import judge_gates
from pytest_modeleval.sources.opening import Sources
from pytest_modeleval.sources.workspace import Workspace

SIZES = (200, 1000, 5000)


def findings(spec, **limit):
    """Those of gates with this limit. Undefined values in tiny slices are errors, which are not at issue here.

    It judges the gates as `evaluate()` does, without the default suite and the figures.
    """
    plan = make_plan(from_mapping(spec | {"gates": [gate | limit for gate in spec["gates"]]}, "simulation", Path()))
    with Workspace() as workspace:
        measurements = load(plan, Sources(plan.spec.dataset, Path(), workspace), [])
        checks = judge_gates(plan, measurements, None, skip_baseline=False, search=None)
    found = [finding for check in checks for finding in check.findings]
    if not found or any(check.details for check in checks):
        raise RuntimeError([check.details or check.message for check in checks])
    return found


def blocked(spec, **limit):
    return any(finding.outcome == "failed" for finding in findings(spec, **limit))


def share(runs, result):
    return f"{np.mean([result(np.random.default_rng(seed)) for seed in range(runs)]):.1%}"


def false_alarms(names, runs):
    print("| Equal models blocked | " + " | ".join(f"{n:,}{kind}" for kind in ("", " grouped") for n in SIZES) + " |")
    print("|---|" + "--:|" * 2 * len(SIZES))
    for name in names:
        cells = [
            share(
                runs, lambda r, world=(size, grouped), make=WORLDS[name]: blocked(make(World(r, *world)), **SIGNIFICANT)
            )
            for grouped in (False, True)
            for size in SIZES
        ]
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


SIGNIFICANT = {"max_regression": 0, "fail_when": "significant"}


def real_drop(random, likeness):
    """A tenth of the candidate's answers go wrong in one of 8 slices; 99 comparisons.

    Returns whether the gates caught it, whether exact McNemar tests with Holm did, and how often the models differed.
    """
    truth, part, shared = random.integers(0, 10, 5000), random.integers(0, 8, 5000), random.standard_normal(5000)
    luck = np.sqrt(likeness) * shared + np.sqrt(1 - likeness) * random.standard_normal((2, 5000))
    retrained, old = (truth + (luck > 1.04) * random.integers(1, 10, (2, 5000))) % 10
    new = np.where((part == 0) & (random.random(5000) < 0.1), (truth + 1) % 10, retrained)
    metrics = [{"metric": "accuracy"}, {"metric": "recall", "classes": "all"}]
    spec = {
        "task": "multiclass",
        "dataset": {"splits": {"test": {"data": {"label": truth, "new": new, "old": old, "part": part}}}},
        "predictions": {"label": "new"},
        "baseline": {"label": "old"},
        "gates": metrics + [metric | {"slice": "part"} for metric in metrics],
    }
    lost, won = (np.zeros((9, 11)) for _ in range(2))
    for counts, rows in ((lost, (old == truth) & (new != truth)), (won, (new == truth) & (old != truth))):
        np.add.at(counts, (part[rows], truth[rows]), 1)
        counts[8] = counts.sum(0)
        counts[:, 10] = counts.sum(1)
    exact = binom.sf(lost - 1, lost + won, 0.5).min() * 99 <= 0.05
    return blocked(spec, **SIGNIFICANT), exact, np.mean((retrained == truth) != (old == truth))


def power(runs):
    print("\n| Rows that only one model gets right | Drop caught | By exact McNemar tests with Holm |\n|--:|--:|--:|")
    for likeness in (0.85, 0.7, 0.5):
        ours, exact, differing = np.mean([real_drop(np.random.default_rng(s), likeness) for s in range(runs)], axis=0)
        print(f"| {differing:.0%} | {ours:.1%} | {exact:.1%} |", flush=True)


def unsliced(spec):
    """The spec's gate on the whole data; one on a class keeps to the commonest."""
    gate = {"metric": spec["gates"][0]["metric"]} | ({"classes": ["0"]} if "classes" in spec["gates"][0] else {})
    return spec | {"gates": [gate]}


def wrong_proofs(names, runs):
    """Each limit lies a hair inside the truth: the value on a very large sample, or no difference between models."""
    print(
        "\n| Proven though just past the limit | "
        + " | ".join(f"{k} {n:,}" for k in ("floor", "change") for n in SIZES)
        + " |"
    )
    print("|---|" + "--:|" * 2 * len(SIZES))
    for name in names:
        make = WORLDS[name]
        key = "max" if name in ("rmse", "wer") else "min"
        large = [unsliced(make(World(np.random.default_rng(10**6 + seed), 50_000))) for seed in range(6)]
        true_value = np.mean([findings(spec, **{key: 1})[0].measured.value for spec in large])
        limits = [{key: true_value + (-1e-6 if key == "max" else 1e-6)}, {"min_improvement": 1e-6}]
        cells = [
            share(
                runs,
                lambda r, size=size, limit=limit, make=make: (
                    not blocked(unsliced(make(World(r, size))), fail_when="unproven", **limit)
                ),
            )
            for limit in limits
            for size in SIZES
        ]
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=[*WORLDS, "power"], help=f"default all: {', '.join(WORLDS)}, power")
    parser.add_argument("--runs", type=int, default=200)
    arguments = parser.parse_args()
    if worlds := [name for name in arguments.names if name != "power"]:
        false_alarms(worlds, arguments.runs)
        wrong_proofs([name for name in worlds if name != "map_per_class"], arguments.runs)
    if "power" in arguments.names:
        power(arguments.runs)


if __name__ == "__main__":
    main()
