"""Time each job beside its peers, and print the table. A run of all jobs also writes it into docs/performance.md."""

import argparse
import compileall
import os
import platform
import re
import tempfile
import time
from dataclasses import replace
from pathlib import Path

from cases import CASES

import cyclicdask as cd

PAGE = Path(__file__).parents[1] / "docs/performance.md"
HEADER = [
    "| Job | Scans × channels × samples | cyclicdask | Its memory | Peer | Peer's time | Ratio |",
    "| --- | --- | ---: | ---: | --- | ---: | ---: |",
]


def shrunk(case):
    """Return a case at a size that only shows that it runs."""
    scans, channels, samples = case.size
    return replace(case, size=(min(scans, case.fewest_scans), min(channels, 12), min(samples, max(samples // 5, 150))))


def table_rows(case, repeats):
    """Measure a case, and return a row for each of its peers."""
    with tempfile.TemporaryDirectory() as folder:
        ours, peers = case.measure(case, Path(folder), repeats)
    size = " × ".join(f"{count:,}" for count in case.size)
    memory = f"{ours.gigabytes:.2f} GB" if ours.gigabytes else ""
    return [
        f"| {case.title} | {size} | {ours.seconds:.2f} s | {memory} "
        f"| {name} | {theirs.seconds:.1f} s | {theirs.seconds / ours.seconds:.1f}× |"
        for name, theirs in peers.items()
    ]


def machine():
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    processor = model[1] if model else platform.machine()
    return f"{len(os.sched_getaffinity(0))} cores ({processor}) under Python {platform.python_version()}"


def write_page(lines):
    """Replace the text under the page's heading "Results"."""
    before, rest = PAGE.read_text().split("## Results\n")
    after = rest[rest.index("\n## ") :]
    PAGE.write_text(before + "## Results\n\n" + "\n".join(lines) + "\n" + after)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", help="run only the jobs whose titles hold one of these words")
    parser.add_argument("--quick", action="store_true", help="only check that the jobs run, once each on tiny input")
    options = parser.parse_args()
    cases = [case for case in CASES if any(word.lower() in case.title.lower() for word in options.words or [""])]
    if not cases:
        parser.error("no title holds these words. The titles are: " + "; ".join(case.title for case in CASES))

    compileall.compile_dir(Path(cd.__file__).parent, quiet=1)  # as pip has done for the peers
    start = time.perf_counter()
    lines = list(HEADER)
    print(*lines, sep="\n")
    for case in cases:
        rows = table_rows(shrunk(case), repeats=1) if options.quick else table_rows(case, repeats=2)
        print(*rows, sep="\n", flush=True)
        lines += rows
    summary = f"Measured on {machine()}, in {(time.perf_counter() - start) / 60:.0f} minutes."
    print(f"\n{summary}")
    if not options.words and not options.quick:
        write_page([*lines, "", summary])


if __name__ == "__main__":
    main()
