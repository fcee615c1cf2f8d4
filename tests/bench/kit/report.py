"""The results as Markdown, with the machine and the peers that they came from."""
import json
import os
import pathlib
import platform
import re
import subprocess

from kit.chart import draw_chart
from kit.result import Result
from support.daemon import LOOKUPD, ROOT

HEADINGS = ["Work", "lookupd", "Compared with", "Ratio", "Target", "Verdict"]
FIGURES = re.compile(r"(?<=<!-- figures -->\n).*?(?=<!-- end of figures -->)", re.DOTALL)


def describe_machine(bench):
    model = re.search(r"model name\s*: (.*)", pathlib.Path("/proc/cpuinfo").read_text())
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    setting = pathlib.Path("/sys/kernel/mm/transparent_hugepage/enabled")
    huge_pages = re.search(r"\[(\w+)]", setting.read_text())[1] if setting.exists() else "none"
    return (f"{model[1] if model else platform.machine()}, {len(bench.cores)} cores, "
            f"{memory / 2**30:.0f} GiB, Linux {platform.release().split('-')[0]}, "
            f"transparent huge pages: {huge_pages}")


def markdown(bench):
    table = [HEADINGS, ["---"] * len(HEADINGS), *(result.cells() for result in bench.results)]
    release = subprocess.check_output([LOOKUPD, "--version"], text=True).splitlines()[0]
    facts = [f"Machine: {describe_machine(bench)}.",
             f"Medians of up to {bench.rounds} rounds, with the least and the greatest."
             + (f" Scale {bench.scale:g}: the targets do not apply." if bench.scale != 1 else ""),
             *(f"{name}: `{version}`" for name, version
               in {"lookupd": release, **bench.peers}.items()),
             *bench.notes]
    return "".join([*(f"| {' | '.join(row)} |\n" for row in table), "\n",
                    *(f"- {fact}\n" for fact in facts)])


def save(bench):
    (bench.folder / "results.md").write_text(markdown(bench))
    (bench.folder / "performance.svg").write_text(draw_chart(bench.results))
    print(f"Saved as results.md and performance.svg in {bench.folder}")


def keep(bench, name, results, notes):
    """A full run is long, so each measurement is kept, and can be repeated by itself."""
    (bench.folder / f"{name}.json").write_text(json.dumps({
        "results": [vars(result) for result in results], "notes": notes, "peers": bench.peers,
        "rounds": bench.rounds}))


def take_kept(bench, names):
    bench.results, bench.notes = [], []
    for name in names:
        path = bench.folder / f"{name}.json"
        if not path.exists():
            bench.notes.append(f"Not measured: {name}.")
            continue
        kept = json.loads(path.read_text())
        bench.results += [Result(**fields) for fields in kept["results"]]
        bench.notes += kept["notes"]
        bench.peers.update(kept["peers"])
        bench.rounds = max(bench.rounds, kept["rounds"])


def publish(bench, names):
    take_kept(bench, names)
    page = ROOT / "docs/performance.md"
    figures = f"![lookupd beside its peers](performance.svg)\n\n{markdown(bench)}"
    page.write_text(FIGURES.sub(lambda _: figures, page.read_text()))
    page.with_suffix(".svg").write_text(draw_chart(bench.results))
