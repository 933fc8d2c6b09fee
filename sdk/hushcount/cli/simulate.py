"""`hushcount simulate`: run devices drawn from a CSV through the real client."""

import argparse
import importlib
import io
import json
from contextlib import ExitStack
from pathlib import Path
from typing import BinaryIO

from hushcount.analysis.dataset import Dataset
from hushcount.analysis.render import output, records, simulation_output
from hushcount.analysis.render.answers import MOST_DENOISED
from hushcount.analysis.render.words import plural
from hushcount.analysis.simulation import Simulation, simulate_group
from hushcount.cli import _data, _shared
from hushcount.errors import InputError

_FILES = ["reports.jsonl", "estimates.csv", "simulation.png"]


def configure(parser: argparse.ArgumentParser) -> None:
    add, count = parser.add_argument, _shared.count
    add("plan", metavar="PLAN", help="a plan, as TOML or compiled JSON")
    add("data", metavar="DATA.csv", help="positions or values, with or without weights")
    add("--metric", metavar="M", help="or a group; needed if the plan has several")
    add("--devices", type=count, required=True, metavar="N", help="how many to draw")
    add("--out", type=Path, metavar="DIR", help="write the reports, the estimates and a picture")
    add("--top", type=count, default=12, metavar="N", help="rows to print (default: 12)")
    _shared.add_candidates(parser, "strings to estimate; default: the 10,000 commonest")
    add("--seed", type=int, help="fixes who is drawn; the client's noise takes no seed")
    add(
        "--processes",
        type=count,
        metavar="N",
        help="default: by the amount of work, at most one a core",
    )
    _data.add_options(parser)


def run(arguments: argparse.Namespace) -> int:
    plan = _shared.load_plan(arguments.plan)
    metrics = [plan.metrics[name] for name in _shared.metric_names([plan], arguments.metric)]
    if arguments.seed is not None and arguments.seed < 0:
        raise InputError("--seed must not be negative")
    if len(metrics) > 1 and arguments.value:
        raise InputError("--value is for one metric; a group's columns have their metrics' names")
    data = _data.read(arguments, metrics)
    listed = {m.name: found for m in metrics if (found := _shared.candidates(arguments, m.name))}
    names = _FILES + ["candidates.json"] * any(m.domain.needs_candidates for m in metrics)
    with ExitStack() as outputs:
        folder = None
        if arguments.out:
            importlib.import_module("matplotlib")  # Its absence should not show only at the end.
            folder = outputs.enter_context(output.simulation_folder(arguments.out, names))
        _shared.say(_drawing(arguments.devices, arguments.data, data[metrics[0].name]))
        with ExitStack() as running:
            log = folder and io.TextIOWrapper(folder[_FILES[0]], "utf-8", newline="\n")
            results = simulate_group(
                plan,
                data,
                arguments.devices,
                candidates=listed,
                seed=arguments.seed,
                processes=arguments.processes,
                reports=running.enter_context(log) if log else None,
                progress=running.enter_context(_shared.progress(arguments.devices, " devices")),
            )
        if any(result.shifted for result in results.values()):
            _shared.say(
                "The histories are scattered in time, so their reports are dated from one start."
            )
        if folder:
            _write(folder, results)
    _shared.show("\n" + simulation_output.simulation_report(results, arguments.top))
    if arguments.out:
        _shared.show("")
        _shared.say(f"Wrote {', '.join(names)} in {arguments.out}.")
    return 0


def _drawing(devices: int, path: str, data: Dataset) -> str:
    source = plural(len(data.values), "row")
    if data.times is not None:
        source = f"{data.weights.size:,} histories ({source})"
    how = "by weight" if data.weights.min() < data.weights.max() else "with equal weights"
    return (
        f"{plural(devices, 'simulated device')} drawn {how}, with replacement, from the "
        f"{source} of {path}; each runs the real client."
    )


def _write(folder: dict[str, BinaryIO], results: dict[str, Simulation]) -> None:
    from hushcount.analysis.render import picture

    answer, *breakdowns = simulation_output.simulation_answers(results)
    every, denoised = answer.size <= records.MOST_ROWS, answer.size <= MOST_DENOISED
    records.write_csv(folder["estimates.csv"], [answer], every=every, denoised=denoised)
    picture.write(folder["simulation.png"], [answer, *breakdowns])
    if file := folder.get("candidates.json"):
        listed = (text for each in results.values() for text in each.estimate.candidates or ())
        file.write(json.dumps([*dict.fromkeys(listed)], indent=0).encode() + b"\n")
