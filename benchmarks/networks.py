"""What pgmio costs on every network: planning, memory, the circuit, and a whole process."""

import argparse
import gzip
import json
import re
import statistics
import sys
import tempfile
from pathlib import Path

import numpy as np
from harness import (
    duration,
    parser,
    print_header,
    print_row,
    print_versions,
    ratio,
    run_pgmio,
    run_process,
    timed,
)

import pgmio
from pgmio.engines.inference import full_circuit
from pgmio.engines.inference.resources import Resources

NETWORKS = """asia cancer earthquake survey sachs child alarm hepar2 win95pts hailfinder insurance
pathfinder andes pigs munin3 munin2 water mildew diabetes munin4 munin barley link munin1"""
MOST_CELLS_FOR_CIRCUIT = 4_000_000
PEER_SCRIPT = """import sys, pyagrum as gum
engine = gum.LazyPropagation(gum.loadBN(sys.argv[1]))
engine.setEvidence({"BP": "LOW", "CVP": "HIGH"})
print(engine.posterior("HYPOVOLEMIA"))"""


def measure(path):
    """Runs in a process of its own, with the kernels loaded but the model new."""
    warm = pgmio.Engine(pgmio.load(path.with_name("insurance.bif.gz")))
    warm.marginals(), warm.mpe(), pgmio.info(warm.model)
    model = pgmio.load(path)
    planning, facts = timed(lambda: pgmio.info(model))
    marginals, _ = timed(lambda: pgmio.Engine(model).marginals())
    mpe, _ = timed(lambda: pgmio.Engine(model).mpe())
    # The system's own figure for a child's peak starts from its parent's.
    peak = int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) * 1024
    print(json.dumps([facts["effective_size"], peak, planning, marginals, mpe]))


def circuit_cells(model):
    """The time to plan and build the full circuit, its entries, and an entry's time a row."""
    building, solver = timed(lambda: full_circuit(model, Resources.of(threads=1)))
    entries = len(solver.circuit.entries)
    codes = np.full((len(model.variables), max(min(10**8 // entries, 4096), 256)), -1, np.int16)
    seconds = min(timed(lambda: solver.log_prob(codes))[0] for _ in range(3))
    return duration(building), f"{entries:,}", f"{seconds / entries / codes.shape[1] * 1e9:.2f}"


def whole_process(folder):
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "alarm.bif")
        path.write_bytes(gzip.decompress((folder / "alarm.bif.gz").read_bytes()))
        pairs = [
            (
                run_pgmio("infer", path, "--query", "HYPOVOLEMIA | BP=LOW, CVP=HIGH").seconds,
                run_process(sys.executable, "-c", PEER_SCRIPT, path).seconds,
            )
            for _ in range(15)
        ]
    ours, theirs = map(statistics.median, zip(*pairs, strict=True))
    print_header("a whole process on alarm", "pgmio infer", "a pyAgrum script", "times as long")
    print_row("one posterior", duration(ours), duration(theirs), ratio(ours / theirs))


def main():
    arguments = parser(__doc__, NETWORKS.split())
    arguments.add_argument("--measure", action="store_true", help=argparse.SUPPRESS)
    options = arguments.parse_args()
    if options.measure:
        return measure(options.folder)
    folder = options.folder / "models/bnlearn"
    print_versions("pyagrum")
    circuit_cells(pgmio.load(folder / "asia.bif.gz"))  # loads the kernels
    print_header(
        "network",
        "tree cells",
        "finding the tree",
        "first marginals",
        "first MPE",
        "peak GB",
        "building the circuit",
        "entries",
        "ns an entry",
    )
    for name in options.only:
        path = folder / f"{name}.bif.gz"
        run = run_process(sys.executable, __file__, path, "--measure")
        cells, peak, *seconds = json.loads(run.output)
        circuit = circuit_cells(pgmio.load(path)) if cells <= MOST_CELLS_FOR_CIRCUIT else [""] * 3
        print_row(name, f"{cells:,}", *map(duration, seconds), f"{peak / 1e9:.1f}", *circuit)
    return whole_process(folder)


if __name__ == "__main__":
    main()
