"""The `modeleval` command. Specs themselves run through pytest."""

import json
import os
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable, Sequence
from pathlib import Path

from pytest_modeleval import __version__
from pytest_modeleval.core.errors import InputError
from pytest_modeleval.core.files import escape_what_stdout_lacks
from pytest_modeleval.sources.formats import FORMATS
from pytest_modeleval.spec.model import OUTPUT_KEYS
from pytest_modeleval.tasks import TASK_NAMES


def main(arguments: Sequence[str] | None = None) -> int:
    given = _parser().parse_args((sys.argv[1:] if arguments is None else arguments) or ["--help"])
    escape_what_stdout_lacks()
    try:
        print("\n".join(given.run(given)), flush=True)
    except InputError as error:
        from pytest_modeleval.report.terminal import printable

        print(f"modeleval: {printable(str(error))}", file=sys.stderr)
        return 2
    except BrokenPipeError:
        # Python would complain again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except KeyboardInterrupt:
        return 130
    return 0


def _parser() -> ArgumentParser:
    parser = ArgumentParser("modeleval", description="Write specs for `pytest --model-eval`, which runs them.")
    parser.add_argument("--version", action="version", version=f"pytest-modeleval {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    init = commands.add_parser("init", help="write a spec whose gates the present model passes")
    init.add_argument("file", type=Path, metavar="FILE", help="the examples to evaluate on, with their truth")
    init.add_argument("--train", type=Path, metavar="FILE", help="the training data, to check for leakage")
    init.add_argument("--predictions", type=Path, metavar="FILE", help="the model's outputs, if not in FILE")
    init.add_argument(
        "--baseline",
        type=Path,
        nargs="+",
        action="extend",
        metavar="FILE",
        help="the earlier model's outputs: a file per run",
    )
    init.add_argument("--task", choices=TASK_NAMES, metavar="TASK", help=f"one of {', '.join(TASK_NAMES)}")
    init.add_argument("--label", metavar="COLUMN", help="the column with the truth")
    init.add_argument("--prediction", metavar="COLUMN", help="the column with the model's decision or score")
    init.add_argument(
        "--numbers", choices=OUTPUT_KEYS, metavar="KIND", help=f"what the model's numbers are: {', '.join(OUTPUT_KEYS)}"
    )
    init.add_argument(
        "--classes", nargs="+", metavar="CLASS", help="the classes in order, or a file such as config.json"
    )
    init.add_argument("--positive", metavar="CLASS", help="the positive class of a binary task")
    init.add_argument("--iou-type", choices=("bbox", "segm", "keypoints"), help="what to judge of a detector")
    init.add_argument("--format", choices=FORMATS, metavar="FORMAT", help="if the extension names none")
    init.add_argument("--encoding", metavar="NAME", help="of text files that are not UTF-8")
    init.add_argument("--output", "-o", type=Path, metavar="SPEC", help="default: FILE's name with .eval.yaml, here")
    init.set_defaults(run=_init)

    commands.add_parser("schema", help="print the JSON Schema of a spec, for editors").set_defaults(run=_schema)

    metrics = commands.add_parser("metrics", help="list the metrics and their directions")
    metrics.add_argument("task", nargs="?", choices=TASK_NAMES, metavar="TASK", help=f"one of {', '.join(TASK_NAMES)}")
    metrics.set_defaults(run=_metrics)
    return parser


def _init(given: Namespace) -> Iterable[str]:
    from pytest_modeleval.cli.init import write_spec

    return write_spec(given)


def _schema(_: Namespace) -> Iterable[str]:
    from pytest_modeleval.cli.schema import spec_schema

    return [json.dumps(spec_schema(), indent=2)]


def _metrics(given: Namespace) -> Iterable[str]:
    from pytest_modeleval.cli.metrics import metric_lines

    return metric_lines([given.task] if given.task else TASK_NAMES)
