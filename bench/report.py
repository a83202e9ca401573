"""Runs the race, and prints its tables. scripts/bench builds the programs and calls this."""

import argparse
import os
import platform
import statistics
import subprocess
import sys
import time
from pathlib import Path

from chart import Panel, draw
from stage import ROOT, Stage, measure
from trials import TRIALS
from workloads import TABLES, VIEWS, Row, Run

PAGE, PAGES_CHART = ROOT / "docs/performance.md", ROOT / "docs/race.svg"
BEGIN, END = "<!-- scripts/bench --publish writes from here -->", "<!-- to here -->"

Results = dict[Run, list[dict[str, float]]]


def command(run: Run, stage: Stage, seconds: float) -> list[str]:
    url = stage.url(run.database, run.options)
    if run.program == "hikari":
        url = url.replace("sqlite://", "jdbc:sqlite:")
    return [*stage.program(run.program), run.workload, url, str(run.threads), str(run.connections), str(seconds)]


def race(rows: list[Row], stage: Stage, rounds: int, seconds: float) -> Results:
    """Every round makes every run once, so that drift in the machine's speed hits all alike."""
    results: Results = {run: [] for row in rows for run in (row.ours, *row.others.values())}
    for number in range(1, rounds + 1):
        for done, run in enumerate(results):
            print(f"round {number}/{rounds}, run {done + 1}/{len(results)}:", *run, file=sys.stderr)
            results[run].append(measure(command(run, stage, seconds)))
    return results


def median(results: Results, run: Run, figure: str) -> float:
    return statistics.median(result[figure] for result in results[run])


def show(value: float, figure: str) -> str:
    if figure != "ops":
        return f"{value:.1f} ms"
    return f"{value / 1e6:.2f} M/s" if value >= 1e6 else f"{value / 1e3:.1f} k/s"


def table_row(row: Row, results: Results) -> str:
    more_is_better = row.figure == "ops"
    best = (max if more_is_better else min)(row.others, key=lambda name: median(results, row.others[name], row.figure))
    pairs = [(a[row.figure], b[row.figure]) for a, b in zip(results[row.ours], results[row.others[best]])]
    each = [top / bottom if bottom else float("inf") for top, bottom in (p if more_is_better else p[::-1] for p in pairs)]
    ratio = statistics.median(each)
    failures = sum(result["failures"] for result in results[row.ours])

    verdict = "" if row.target is None else f"{row.target:g}x, " + ("met" if ratio >= row.target else "**missed**")
    if failures:
        verdict += f" **{failures:.0f} failed**"
    cells = [row.title, show(median(results, row.ours, row.figure), row.figure),
             f"the best peer ({best})" if len(row.others) > 1 else best,
             show(median(results, row.others[best], row.figure), row.figure),
             f"{ratio:.2f}x ({min(each):.2f}–{max(each):.2f})", verdict]
    return "| " + " | ".join(cells) + " |"


def table(rows: list[Row], results: Results) -> str:
    return "\n".join(["| workload | libpool | against | theirs | ratio | target |", "|---|--:|---|--:|---|---|",
                      *(table_row(row, results) for row in rows)])


def panels(results: Results) -> list[Panel]:
    notes = {"ops": "more is better", "p99_ms": "p99 wait, less is better", "max_ms": "worst wait, less is better"}
    made = []
    for title, bars, figure in VIEWS:
        if all(run in results for run in bars.values()):
            values = {name: median(results, run, figure) for name, run in bars.items()}
            made.append(Panel(title, notes[figure], [(name, value, show(value, figure)) for name, value in values.items()]))
    return made


def processor() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    return next((line.partition(": ")[2] for line in lines if line.startswith("model name")), platform.machine())


def publish(heading: str, sections: dict[str, str]) -> None:
    """Sections that were not run stay as the page has them."""
    before, _, rest = PAGE.read_text(encoding="utf-8").partition(BEGIN)
    figures, _, after = rest.partition(END)
    old = {part.partition("\n")[0]: part.partition("\n")[2].strip() for part in figures.split("\n### ")[1:]}
    merged = old | sections
    parts = [f"### {name}\n\n{merged[name]}" for name in (*TABLES, *TRIALS) if name in merged]
    PAGE.write_text("\n\n".join([before + BEGIN, heading, *parts, END + after]), encoding="utf-8")


def parse_arguments() -> tuple[argparse.ArgumentParser, argparse.Namespace]:
    parser = argparse.ArgumentParser(prog="scripts/bench", description="Races libpool against its peers.",
                                     epilog=f"The sections are: {', '.join([*TABLES, *TRIALS])}.")
    parser.add_argument("--rounds", type=int, default=5, help="runs of each contender (default: 5)")
    parser.add_argument("--seconds", type=float, default=0.5, help="length of each run (default: 0.5)")
    parser.add_argument("--only", action="append", metavar="TEXT",
                        help="only the sections and workloads with TEXT in their name; may be repeated")
    parser.add_argument("--chart", type=Path, metavar="FILE", help="where the chart goes (default: build-bench/race.svg)")
    parser.add_argument("--publish", action="store_true",
                        help="put each section that ran whole into docs/performance.md, and a whole chart beside it")
    parser.add_argument("--build", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--data", type=Path, required=True, help=argparse.SUPPRESS)
    return parser, parser.parse_args()


def main() -> int:
    parser, options = parse_arguments()

    def wanted(*names: str) -> bool:
        return any(text.lower() in name.lower() for text in options.only or [""] for name in names)

    tables = {name: [row for row in rows if wanted(name, row.title)] for name, rows in TABLES.items()}
    rows = [row for rows in tables.values() for row in rows]
    trials = [name for name in TRIALS if wanted(name)]
    if options.rounds < 1 or options.seconds <= 0 or not (rows or trials):
        parser.error("nothing to run")

    start = time.monotonic()
    stage = Stage(options.build, options.data)
    results = race(rows, stage, options.rounds, options.seconds)
    heading = f"{processor()}, {os.cpu_count()} cores; medians of {options.rounds} rounds of {options.seconds:g} s."
    sections = {name: table(rows, results) for name, rows in tables.items() if rows}
    print(heading, *(f"### {name}\n\n{text}" for name, text in sections.items()), sep="\n\n", flush=True)
    # One trial's failure should not cost the figures of the others.
    for name in trials:
        try:
            sections[name] = TRIALS[name](stage)
            print(f"\n### {name}\n\n{sections[name]}", flush=True)
        except subprocess.SubprocessError as failure:
            print(f"{name}: {failure}", file=sys.stderr)

    drawn = panels(results)
    chart = options.chart or (PAGES_CHART if options.publish and len(drawn) == len(VIEWS) else stage.build / "race.svg")
    if drawn:
        chart.write_text(draw(drawn), encoding="utf-8")
        print(f"The chart is in {chart}", file=sys.stderr)
    if options.publish:
        publish(heading, {name: text for name, text in sections.items() if tables.get(name) == TABLES.get(name)})
    print(f"Took {time.monotonic() - start:.0f} s", file=sys.stderr)
    return 0 if all(name in sections for name in trials) else 1


if __name__ == "__main__":
    sys.exit(main())
