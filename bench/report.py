"""Runs the race, and prints its table. scripts/bench builds the programs and calls this."""

import argparse
import json
import platform
import os
import statistics
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from chart import Panel, draw

NAMES = {"libpool": "libpool", "hikari": "HikariCP", "libzdb": "libzdb", "apr": "APR", "atomics": "bare atomics",
         "raw_sqlite": "private connection", "raw_mysql": "private connection"}
PEERS = ("hikari", "libzdb", "apr")
JARS = ("HikariCP", "slf4j-api", "slf4j-nop", "sqlite-jdbc")


class Load(NamedTuple):
    workload: str
    threads: int
    connections: int
    database: str = "sqlite"


class Run(NamedTuple):
    contender: str
    load: Load


@dataclass
class Ratio:
    """How many times better libpool does under `load` than the best of `others`."""

    load: Load
    against: str
    others: list[Run]
    target: float | None
    figure: str = "ops"


Results = dict[Run, list[dict[str, float]]]

SINGLE = Load("cycle", 1, 10)
CROWDS = [Load("cycle", 2, 10), Load("cycle", 32, 32), Load("cycle", 32, 16)]
HOLD = Load("hold", 64, 8)
WRITE = Load("write", 16, 16)


def versus(load: Load, contender: str, target: float | None, figure: str = "ops") -> Ratio:
    return Ratio(load, NAMES[contender], [Run(contender, load)], target, figure)


def growth(load: Load, base: Load, target: float | None) -> Ratio:
    return Ratio(load, f"itself at {base.threads}/{base.connections}", [Run("libpool", base)], target, "cpu_ns")


def ratios() -> list[Ratio]:
    rows = [versus(SINGLE, "hikari", 3), versus(SINGLE, "apr", 1.8), versus(SINGLE, "libzdb", None),
            versus(SINGLE, "atomics", 0.5)]
    for load in CROWDS:
        rows += [versus(load, "hikari", 3), versus(load, "apr", 5),
                 Ratio(load, "itself at 1/10", [Run("libpool", SINGLE)], 1)]
    peers = [Run(peer, HOLD) for peer in PEERS]
    rows += [Ratio(HOLD, "the best peer", peers, 5, "p99_ms"), Ratio(HOLD, "the best peer", peers, 0.95)]
    for threads in (1, 8):
        load = Load("read", threads, 10)
        rows += [versus(load, "raw_sqlite", 0.9), versus(load, "libzdb", 3), versus(load, "hikari", 3)]
    for threads in (1, 8):
        load = Load("read", threads, 10, "mysql")
        rows += [versus(load, "raw_mysql", 0.9), versus(load, "libzdb", 2)]
    rows += [Ratio(WRITE, "plain busy_timeout", [Run("raw_sqlite", WRITE)], target, figure)
             for target, figure in ((0.7, "ops"), (10, "max_ms"))]
    rows += [growth(Load("cycle", 1, 1000), SINGLE, 0.5),
             growth(Load("cycle", 1000, 1000), Load("cycle", 10, 10), 0.5),
             growth(Load("alternate", 1, 10), SINGLE, 0.5)]
    return rows + [versus(Load("cycle", 1000, 10), "apr", None)]


def command(run: Run, options: argparse.Namespace) -> list[str]:
    load = run.load
    url = options.mysql if load.database == "mysql" else f"sqlite://{options.sqlite}"
    program = [str(options.programs / run.contender)]
    if run.contender == "hikari":
        jars = [f"/usr/share/java/{jar}.jar" for jar in JARS]
        program = ["java", "-cp", ":".join([str(options.programs), *jars]), "Race"]
        url = f"jdbc:sqlite:{options.sqlite}"
    elif run.contender == "libpool" and load.workload == "write":
        url += "?synchronous=normal"
    return [*program, load.workload, url, str(load.threads), str(load.connections), str(options.seconds)]


def measure(arguments: list[str]) -> dict[str, float]:
    return dict(json.loads(subprocess.run(arguments, check=True, stdout=subprocess.PIPE, timeout=300).stdout))


def title(load: Load) -> str:
    engine = "MariaDB" if load.database == "mysql" else "SQLite"
    what = {"cycle": "borrow and return", "alternate": "two pools in turn", "hold": "hold 200 µs",
            "read": f"{engine} read", "write": "SQLite write"}[load.workload]
    return f"{what}, {load.threads}/{load.connections}"


def race(rows: list[Ratio], options: argparse.Namespace) -> Results:
    """Every round runs every contender once, so that drift in the machine's speed hits all alike."""
    results: Results = {run: [] for row in rows for run in (Run("libpool", row.load), *row.others)}
    for number in range(1, options.rounds + 1):
        for done, run in enumerate(results):
            print(f"round {number}/{options.rounds}, run {done + 1}/{len(results)}: "
                  f"{NAMES[run.contender]}, {title(run.load)}", file=sys.stderr)
            results[run].append(measure(command(run, options)))
    return results


def median(results: Results, run: Run, figure: str) -> float:
    return statistics.median(result[figure] for result in results[run])


def show(value: float, figure: str) -> str:
    if figure == "ops":
        return f"{value / 1e6:.1f} M/s" if value >= 1e6 else f"{value / 1e3:.1f} k/s"
    return f"{value:.1f} ns" if figure == "cpu_ns" else f"{value:.1f} ms"


def table_row(row: Ratio, results: Results) -> str:
    ours = Run("libpool", row.load)
    more_is_better = row.figure == "ops"
    best = (max if more_is_better else min)(row.others, key=lambda run: median(results, run, row.figure))
    pairs = [(a[row.figure], b[row.figure]) for a, b in zip(results[ours], results[best])]
    each = [a / b if more_is_better else b / a for a, b in pairs]
    ratio = statistics.median(each)
    failures = sum(result["failures"] for result in results[ours])

    verdict = "" if row.target is None else f"{row.target:g}x, " + ("met" if ratio >= row.target else "**missed**")
    if failures:
        verdict += f" **{failures:.0f} failed**"
    against = row.against + (f" ({NAMES[best.contender]})" if len(row.others) > 1 else "")
    figure = {"ops": "throughput", "cpu_ns": "CPU per loan", "p99_ms": "p99 wait", "max_ms": "worst wait"}[row.figure]
    cells = [title(row.load), figure, show(median(results, ours, row.figure), row.figure), against,
             show(median(results, best, row.figure), row.figure), f"{ratio:.2f}x ({min(each):.2f}–{max(each):.2f})", verdict]
    return "| " + " | ".join(cells) + " |"


def panels(results: Results) -> list[Panel]:
    views = [(SINGLE, "ops"), (CROWDS[2], "ops"), (HOLD, "p99_ms"), (Load("read", 8, 10), "ops"),
             (Load("read", 8, 10, "mysql"), "ops"), (WRITE, "max_ms")]
    notes = {"ops": "more is better", "p99_ms": "p99 wait, less is better", "max_ms": "worst wait, less is better"}
    made = []
    for load, figure in views:
        values = [(NAMES[run.contender], median(results, run, figure)) for run in results if run.load == load]
        if values:
            made.append(Panel(title(load), notes[figure], [(name, value, show(value, figure)) for name, value in values]))
    return made


def at_rest(options: argparse.Namespace) -> str:
    rest = measure([str(options.programs / "rest"), f"fake:rest?driver_dir={options.programs}"])
    return (f"At rest: {rest['wake_ups']} wake-ups in 10 s, {rest['connection_bytes']} bytes a connection, "
            f"{rest['pool_bytes'] / 1024:.0f} KiB an empty pool.")


def switchover(options: argparse.Namespace) -> str:
    moved = measure([str(options.programs / "switchover"), options.mysql, options.spare])
    return (f"Switchover, {moved['moves']} times under {moved['threads']} threads: a pause of "
            f"{moved['median_us'] / 1e3:.0f} ms, {moved['worst_us'] / 1e3:.0f} ms at worst; "
            f"{moved['failures']} transactions failed.")


def processor() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    return next((line.partition(": ")[2] for line in lines if line.startswith("model name")), platform.machine())


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench", description="Races libpool against its peers.")
    parser.add_argument("--rounds", type=int, default=5, help="runs of each contender (default: 5)")
    parser.add_argument("--seconds", type=float, default=1, help="length of each run (default: 1)")
    parser.add_argument("--only", default="", metavar="TEXT", help="only the workloads with TEXT in their name")
    parser.add_argument("--chart", type=Path, metavar="FILE", help="where the chart goes (default: build-bench/race.svg)")
    parser.add_argument("--programs", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--sqlite", required=True, help=argparse.SUPPRESS)
    parser.add_argument("--mysql", required=True, help=argparse.SUPPRESS)
    parser.add_argument("--spare", required=True, help=argparse.SUPPRESS)
    options = parser.parse_args()

    rows = [row for row in ratios() if options.only in title(row.load)]
    extras = [extra for name, extra in (("at rest", at_rest), ("switchover", switchover)) if options.only in name]
    if options.rounds < 1 or not (rows or extras):
        parser.error("nothing to run")
    results = race(rows, options)
    print(f"{processor()}, {os.cpu_count()} cores; medians of {options.rounds} rounds of {options.seconds:g} s\n")
    if rows:
        print("| workload, threads/connections | figure | libpool | against | theirs | libpool is better by | target |")
        print("|---|---|--:|---|--:|---|---|")
    for row in rows:
        print(table_row(row, results))
    for extra in extras:
        print(f"\n{extra(options)}")

    chart = options.chart or options.programs.parent / "race.svg"
    chart.write_text(draw(panels(results)), encoding="utf-8")
    print(f"The chart is in {chart}", file=sys.stderr)


if __name__ == "__main__":
    main()
