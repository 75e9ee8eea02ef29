"""Rebuild docs/speed.md: `python -m benchmarks`, or `python -m benchmarks network` for one section."""

import os
import platform
import re
import sys
from pathlib import Path

from benchmarks import harness

MARK = "<!-- python -m benchmarks headlines -->\n"
SECTIONS = {
    "headlines": "Headlines",
    "interfaces": "A first answer",
    "sweep": "Shapes and sizes",
    "slowest": "The slowest commands",
    "measure": "Measure",
    "release": "Income release",
    "counts": "Counts",
    "designs": "Survey designs",
    "classes": "Classes",
    "dynamics": "Dynamics",
    "network": "Network",
    "network_compare": "Network groups",
    "risk": "Risk",
    "takeup": "Take-up",
    "areas": "Areas",
    "cards": "Points cards",
    "lists": "Lists and the dashboard",
    "link": "Link",
    "text_files": "Reading CSV and xlsx",
    "disclosure": "Disclosure control",
    "pages": "Pages",
    "formats": "SPSS, Stata, SAS and Parquet",
}


def processor():
    info = Path("/proc/cpuinfo")
    named = info.exists() and re.search(r"model name\s*: (.*)", info.read_text())
    return named[1] if named else platform.processor()


def into_readme(table):
    readme = Path(__file__).parents[1] / "README.md"
    before, _, after = readme.read_text("utf-8").split(MARK)
    readme.write_text(f"{before}{MARK}\n{table}\n\n{MARK}{after}", "utf-8")


def main(names):
    opening = (
        f"# Speed\n\nMeasured on {os.cpu_count()} cores of an {processor()} with Python "
        f"{platform.python_version()}. Each peer runs on the same input in the same run. Sections come "
        "from several shared machines of that make, and one can take twice as long as another, so compare "
        "times within a section. `make bench` rebuilds this page; it uses an R package if `Rscript` finds it "
        "installed.\n\n"
    )
    for name in names:
        printed = harness.printed_by(name)
        if name == "headlines":
            into_readme(printed)
        section = f"`python -m benchmarks {name}`\n\n{printed}"
        harness.rewrite("speed.md", opening, SECTIONS.values(), {SECTIONS[name]: section})


if __name__ == "__main__":
    main(sys.argv[1:] or SECTIONS)
