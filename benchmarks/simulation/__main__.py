"""Print how often gates block equal models, catch a real drop, and prove a model that is just past its limit."""

import argparse
from pathlib import Path

import numpy as np

from benchmarks.simulation.worlds import WORLDS, World
from pytest_modeleval import suite
from pytest_modeleval.gates.judging import judge_gates
from pytest_modeleval.plan import make_plan
from pytest_modeleval.sources.opening import Sources
from pytest_modeleval.sources.workspace import Workspace
from pytest_modeleval.spec.document import from_mapping

SIZES = (200, 1000, 5000)


def findings(spec, **limit):
    """Those of gates with this limit. Undefined values in tiny slices are errors, which are not at issue here.

    It judges the gates as `evaluate()` does, without the default suite and the figures.
    """
    plan = make_plan(from_mapping(spec | {"gates": [gate | limit for gate in spec["gates"]]}, "simulation", Path()))
    with Workspace() as workspace:
        measurements = suite.load(plan, plan.task, Sources(plan.spec.dataset, Path(), workspace), [])
        checks = judge_gates(plan, measurements, None, skip_baseline=False)
    found = [finding for check in checks for finding in check.findings]
    if not found or any(check.details for check in checks):
        raise RuntimeError([check.details or check.message for check in checks])
    return found


def blocked(spec, **limit):
    return any(finding.outcome == "failed" for finding in findings(spec, **limit))


def share(runs, trial):
    return f"{np.mean([trial(np.random.default_rng(seed)) for seed in range(runs)]):.1%}"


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


def real_drop(random):
    """A tenth of the candidate's answers go wrong in one of 8 slices; 99 comparisons."""
    world = World(random, 5000)
    truth, part = random.integers(0, 10, 5000), random.integers(0, 8, 5000)
    new, old = ((truth + (world.luck() > 1.04) * random.integers(1, 10, 5000)) % 10 for _ in range(2))
    new = np.where((part == 0) & (random.random(5000) < 0.1), (truth + 1) % 10, new)
    spec = world.spec("multiclass", {"label": truth, "new": new, "old": old}, [])
    spec["dataset"]["splits"]["test"]["data"]["part"] = part
    metrics = [{"metric": "accuracy"}, {"metric": "recall", "classes": "all"}]
    return blocked(spec | {"gates": metrics + [metric | {"slice": "part"} for metric in metrics]}, **SIGNIFICANT)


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
    parser.add_argument("names", nargs="*", default=list(WORLDS), help=f"default all: {', '.join(WORLDS)}")
    parser.add_argument("--runs", type=int, default=200)
    arguments = parser.parse_args()
    false_alarms(arguments.names, arguments.runs)
    wrong_proofs([name for name in arguments.names if name != "map_per_class"], arguments.runs)
    print(f"\nA real drop in one slice was caught in {share(arguments.runs, real_drop)} of runs.")


main()
