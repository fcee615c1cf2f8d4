"""Runs lookupd beside its peers, and prints medians, spreads and ratios.

Every other Python file in this folder is a measurement: a docstring whose first line says what it
measures, and a function `measure(bench)`. See kit/bench.py for what `bench` offers, and
kit/report.py for how a measurement gets its section in docs/performance.md.
"""
import argparse
import importlib.util
import pathlib
import signal
import sys
import time
import traceback

from kit import report
from kit.bench import Bench, Unavailable

HERE = pathlib.Path(__file__).resolve().parent


def find_measurements():
    found = {}
    for path in sorted(HERE.glob("*.py")):
        if path.name != "run.py":
            spec = importlib.util.spec_from_file_location(f"measure_{path.stem}", path)
            found[path.stem] = importlib.util.module_from_spec(spec)
            spec.loader.exec_module(found[path.stem])
    return found


def parse_arguments(measurements):
    listing = "\n".join(f"  {name:12}{module.__doc__.splitlines()[0]}"
                        for name, module in measurements.items())
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0],
                                     epilog=f"measurements:\n{listing}",
                                     formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="MEASUREMENT", help="default: all")
    parser.add_argument("--scale", type=float, default=1.0,
                        help="the share of the full sizes and durations; targets hold for 1")
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--publish", action="store_true",
                        help="put the latest figures of every measurement in docs/performance.md")
    arguments = parser.parse_args()
    for name in arguments.names:
        if name not in measurements:
            parser.error(f"no measurement is called {name}; there are: {', '.join(measurements)}")
    if arguments.scale <= 0 or arguments.rounds < 1:
        parser.error("--scale and --rounds must be more than 0")
    if arguments.publish and arguments.scale != 1:
        parser.error("--publish takes measurements at full scale")
    if arguments.publish and (fault := report.fault_in_page(measurements)):
        parser.error(fault)
    return arguments


def run_measurement(bench, name, module):
    """Whether it ended without a fault. A missed target is a result, not a fault."""
    print(f"\n{name}: {module.__doc__.splitlines()[0]}", flush=True)
    started = time.monotonic()
    results, notes = len(bench.results), len(bench.notes)
    try:
        with bench.measurement():
            module.measure(bench)
    except Unavailable as reason:
        bench.note(f"Not measured, {name}: {reason}.")
    except Exception:
        traceback.print_exc()
        bench.note(f"FAILED: {name}.")
        return False
    if bench.scale == 1:
        report.keep(bench, name, bench.results[results:], bench.notes[notes:])
    print(f"  (took {time.monotonic() - started:.0f} s)")
    return True


def main():
    measurements = find_measurements()
    arguments = parse_arguments(measurements)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    with Bench(arguments.scale, arguments.rounds) as bench:
        sound = all([run_measurement(bench, name, measurements[name])
                     for name in arguments.names or measurements])
    print(f"\n{report.markdown(bench)}")
    report.save(bench)
    if arguments.publish and sound:
        report.publish(bench)
    return 0 if sound else 1


if __name__ == "__main__":
    sys.exit(main())
