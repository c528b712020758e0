"""Whole processes on alarm, against the shortest pyAgrum scripts that do the same.

Every run is a new process, and the runs take turns, so that a busy moment of the machine slows them
alike. Figures are medians. A process that only imports numpy shows the floor for both.

A child's peak memory starts from its parent's, so this script imports neither library.
"""

import gzip
import statistics
import sys
import tempfile
from functools import partial
from pathlib import Path

from harness import (
    duration,
    megabytes,
    parser,
    print_header,
    print_row,
    print_versions,
    run_pgmio,
    run_process,
)

ROWS = 2000
QUERY = "HYPOVOLEMIA | BP=LOW, CVP=HIGH"
PEER_LEARN = """import sys, pyagrum as gum
learner = gum.BNLearner(sys.argv[1])
learner.useLocalSearchWithTabuList()
gum.saveBN(learner.learnBN(), sys.argv[2])"""
PEER_INFER = """import sys, pyagrum as gum
network = gum.loadBN(sys.argv[1])
print(gum.getPosterior(network, target="HYPOVOLEMIA", evs={"BP": "LOW", "CVP": "HIGH"}))"""


def run_script(script, *arguments):
    return run_process(sys.executable, "-c", script, *arguments)


def contests(folder, scratch):
    """For each command: pgmio's process and pyAgrum's."""
    model, table = scratch / "alarm.bif", scratch / "rows.csv"
    model.write_bytes(gzip.decompress((folder / "models/bnlearn/alarm.bif.gz").read_bytes()))
    run_pgmio("sample", model, "-n", ROWS, "--out", table, "--json")
    return {
        "learn": (
            partial(run_pgmio, "learn", table, "--out", scratch / "ours.json"),
            partial(run_script, PEER_LEARN, table, scratch / "theirs.bif"),
        ),
        "infer": (
            partial(run_pgmio, "infer", model, "--query", QUERY),
            partial(run_script, PEER_INFER, model),
        ),
    }


def medians(jobs, turns):
    """Each job's seconds and peak memory."""
    rounds = [[job() for job in jobs] for _ in range(turns)]
    for runs in zip(*rounds, strict=True):
        yield statistics.median(r.seconds for r in runs), statistics.median(r.peak for r in runs)


def main():
    arguments = parser(__doc__, ["learn", "infer"])
    arguments.add_argument("--turns", type=int, default=15)
    options = arguments.parse_args()
    print_versions("pyagrum", "numpy")
    with tempfile.TemporaryDirectory() as scratch:
        jobs, floor = contests(options.folder, Path(scratch)), partial(run_script, "import numpy")
        results = {name: [*medians([*jobs[name], floor], options.turns)] for name in options.only}
    print_header(
        "time, peak memory", "pgmio", "a pyAgrum script", "`import numpy`", "times as long"
    )
    for name, figures in results.items():
        (ours, _), (theirs, _), _ = figures
        cells = [f"{duration(seconds)}, {megabytes(peak)}" for seconds, peak in figures]
        print_row(name, *cells, f"{ours / theirs:.2f}")


if __name__ == "__main__":
    main()
