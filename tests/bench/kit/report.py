"""The results as Markdown: a run's report, with its targets, and the manual's page, without them.

The page says where figures go. Publishing replaces the text between each of these comments and the
next `<!-- end -->`:

    <!-- figures: batches single -->   a table with the results of these measurements
    <!-- chart: batches load -->       the chart, with the first comparison of each of these
    <!-- setup: -->                    the machine and the versions of the programs
"""
import dataclasses
import json
import os
import pathlib
import platform
import re
import subprocess

from kit.chart import draw_chart, drawable
from kit.result import Result
from support.daemon import LOOKUPD, ROOT

HEADINGS = ["Work", "lookupd", "Compared with", "Ratio"]
PAGE = ROOT / "docs/performance.md"
CHART = PAGE.with_suffix(".svg")
SLOT = re.compile(r"^(<!-- (figures|chart|setup):([\w ]*) -->\n).*?(?=^<!-- end -->)",
                  re.DOTALL | re.MULTILINE)


@dataclasses.dataclass
class Kept:
    """The last run of one measurement at full scale."""

    results: list
    notes: list
    peers: dict
    rounds: int


def describe_machine(bench):
    model = re.search(r"model name\s*: (.*)", pathlib.Path("/proc/cpuinfo").read_text())
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    setting = pathlib.Path("/sys/kernel/mm/transparent_hugepage/enabled")
    huge_pages = re.search(r"\[(\w+)]", setting.read_text())[1] if setting.exists() else "none"
    return (f"{model[1] if model else platform.machine()}, {len(bench.cores)} cores, "
            f"{memory / 2**30:.0f} GiB, Linux {platform.release().split('-')[0]}, "
            f"transparent huge pages: {huge_pages}")


def describe_setup(bench, peers, rounds):
    release = subprocess.check_output([LOOKUPD, "--version"], text=True).splitlines()[0]
    return [f"Machine: {describe_machine(bench)}.",
            f"Each figure is the median of up to {rounds} rounds, followed by their range.",
            *(f"{name}: `{version}`" for name, version in {"lookupd": release, **peers}.items())]


def table(headings, rows):
    lines = [headings, ["---"] * len(headings), *rows]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines) if rows else ""


def bullets(sentences):
    return "".join(f"- {sentence}\n" for sentence in sentences)


def markdown(bench):
    scale = [f"Scale {bench.scale:g}: the targets do not apply."] if bench.scale != 1 else []
    rows = [result.cells() for result in bench.results]
    facts = [*describe_setup(bench, bench.peers, bench.rounds), *scale, *bench.notes]
    return f"{table([*HEADINGS, 'Target', 'Verdict'], rows)}\n{bullets(facts)}"


def save(bench):
    (bench.folder / "results.md").write_text(markdown(bench))
    (bench.folder / "performance.svg").write_text(draw_chart(bench.results))
    print(f"Saved as results.md and performance.svg in {bench.folder}")


def keep(bench, name, results, notes):
    """A full run is long, so each measurement is kept, and can be repeated by itself."""
    (bench.folder / f"{name}.json").write_text(json.dumps({
        "results": [vars(result) for result in results], "notes": notes, "peers": bench.peers,
        "rounds": bench.rounds}))


def read_kept(bench, name):
    path = bench.folder / f"{name}.json"
    if not path.exists():
        return Kept([], [f"Not measured: `{name}`."], {}, 0)
    kept = Kept(**json.loads(path.read_text()))
    kept.results = [Result(**fields) for fields in kept.results]
    return kept


def named_in_page(*kinds):
    return [name for _, kind, names in SLOT.findall(PAGE.read_text()) if kind in kinds
            for name in names.split()]


def fault_in_page(measurements):
    """Why publishing would leave out or repeat figures, or None. Checked before the long run."""
    for name in measurements:
        if named_in_page("figures").count(name) != 1:
            return f"name {name} in exactly one <!-- figures: ... --> comment in {PAGE}"
    for name in named_in_page("figures", "chart"):
        if name not in measurements:
            return f"{PAGE} names {name}, but there is no such measurement"
    return None


def figures_of(measured):
    results = [result for kept in measured for result in kept.results]
    # A figure with an absolute and a relative target is reported twice, but published once.
    compared = [(result.work, result.ours) for result in results if result.peer]
    rows = [result.figures() for result in results
            if result.peer or (result.work, result.ours) not in compared]
    notes = " ".join(note for kept in measured for note in kept.notes)
    return "\n".join(part for part in (table(HEADINGS, rows), notes and f"{notes}\n") if part)


def publish(bench):
    kept = {name: read_kept(bench, name) for name in named_in_page("figures")}
    peers = {name: version for one in kept.values() for name, version in one.peers.items()}

    def fill(slot):
        comment, kind, names = slot.groups()
        if kind == "figures":
            text = figures_of([kept[name] for name in names.split()])
        elif kind == "chart":
            text = f"![lookupd compared with other programs]({CHART.name})\n"
        else:
            text = bullets(describe_setup(bench, peers, max(one.rounds for one in kept.values())))
        return f"{comment}\n{text}\n"

    PAGE.write_text(SLOT.sub(fill, PAGE.read_text()))
    CHART.write_text(draw_chart([result for name in named_in_page("chart")
                                 for result in drawable(kept[name].results)[:1]]))
