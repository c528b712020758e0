"""1 and 10 million rows of alarm: time and memory in one process, then the cost of a cluster.

The cluster is a scheduler and two one-thread workers on loopback. Its times leave out their start,
and are compared with the same calls in this process on two threads.
"""

import resource
import tempfile
import time
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.parquet as pq
from harness import duration, parser, print_header, print_row, print_versions, ratio, run_pgmio

import pgmio
from pgmio.api.cluster import reading
from pgmio.api.cluster.connecting import connected
from pgmio.api.cluster.connection import Traffic
from pgmio.api.outputs import write_predictions
from pgmio.api.tables import open_table
from pgmio.core import events
from pgmio.core.text import byte_size

PARTS = ["alone", "cluster"]
TARGET, EMPTY_SHARE, WORKERS = "HYPOVOLEMIA", 0.1, 2
GROUP_ROWS = 250_000


def measured(*arguments):
    """Wall time, process time and peak memory of a command."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    run = run_pgmio(*arguments, "--json")
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    busy = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    return run.seconds, busy, run.peak


def alone(model, scratch, rows):
    table, out = scratch / "rows.csv", scratch / "out.csv"
    commands = {
        "sample": lambda n: ["sample", model, "-n", n, "--out", table],
        "score": lambda n: ["score", model, table],
        "predict": lambda n: ["predict", model, table, "--target", TARGET, "--out", out],
        "learn": lambda n: ["learn", table, "--out", scratch / "learned.json"],
    }
    _, small, large = (  # the first turn compiles the kernels
        {name: measured(*command(n)) for name, command in commands.items()}
        for n in (rows // 100, rows // 10, rows)
    )
    print(
        f"\n{rows // 10:,} and {rows:,} rows; the larger CSV has {byte_size(table.stat().st_size)}"
    )
    print_header("command", "wall time", "ratio", "process time", "ratio", "peak memory")
    for name in commands:
        (a, b, c), (x, y, z) = small[name], large[name]
        cells = f"{duration(a)}, {duration(x)}", ratio(x / a), f"{duration(b)}, {duration(y)}"
        print_row(name, *cells, ratio(y / b), f"{byte_size(c)}, {byte_size(z)}")


def write_with_holes(engine, path, rows):
    table, rng = engine.sample(rows, seed=1), np.random.default_rng(0)
    columns = [
        column.take(pa.array(np.arange(rows), mask=rng.random(rows) < EMPTY_SHARE))
        for column in table.columns
    ]
    pq.write_table(pa.table(columns, table.column_names), path, row_group_size=GROUP_ROWS)


def busy_seconds():
    """The process time so far, of this process and the workers that it started."""
    times = (own.cpu_times() for own in (psutil.Process(), *psutil.Process().children()))
    return sum(own.user + own.system for own in times)


@contextmanager
def recording_traffic():
    """A list that gets the `Traffic` of each call to the cluster, as that call begins."""
    made = []

    def record():
        made.append(Traffic())
        return made[-1]

    with patch("pgmio.api.cluster.connection.Traffic", record):
        yield made


def both_times(work):
    start, busy = time.perf_counter(), busy_seconds()
    work()
    return time.perf_counter() - start, busy_seconds() - busy


def jobs_for(network, scratch, table, holey):
    engine, learn = pgmio.Engine(network, threads=WORKERS), partial(pgmio.learn, threads=WORKERS)
    return {
        "score": partial(engine.score, table),
        "predict": partial(
            write_predictions, engine, table, scratch / "o.csv", [TARGET], False, {}
        ),
        "learn --structure": partial(learn, table, structure=network),
        "learn --search tree": partial(learn, table, search="tree"),
        "learn --structure, by EM": partial(learn, holey, structure=network),
    }


def on_a_cluster(model, scratch, rows):
    network, table, holey = pgmio.load(model), scratch / "rows.csv", scratch / "holey.parquet"
    started = time.perf_counter()
    with connected("local", WORKERS) as cluster, events.collecting():
        print(f"\nThe workers start in {duration(time.perf_counter() - started)}.")
        for n in (rows // 10, rows):  # the first turn loads the kernels in each process
            run_pgmio("sample", model, "-n", n, "--out", table)
            write_with_holes(pgmio.Engine(network), holey, n // 5 * 2)
            jobs = jobs_for(network, scratch, table, holey)
            with recording_traffic() as traffic:
                times = [
                    (both_times(job), both_times(partial(job, scheduler=cluster.client)))
                    for job in jobs.values()
                ]
        windows = {path: partitions_of(path) for path in (table, holey)}
        print(
            f"{rows:,} rows of CSV, in {windows[table]} partitions; for EM, {rows // 5 * 2:,} rows"
        )
        print(f"of Parquet with {EMPTY_SHARE:.0%} of the cells empty, in {windows[holey]}")
        header = "wall time", "ratio", "process time", "ratio", "sent", "received"
        print_header("here, cluster", *header)
        for name, ((a, b), (x, y)), used in zip(jobs, times, traffic, strict=True):
            count = windows[holey if "EM" in name else table]
            print_row(
                name,
                *(f"{duration(a)}, {duration(x)}", f"{x / a:.2f}"),
                *(f"{duration(b)}, {duration(y)}", f"{y / b:.2f}"),
                *(byte_size(n // count) for n in (used.sent, used.received)),
            )
        print("\nBytes are for one partition.")
        one_iteration(network, holey, windows[holey], cluster.client)


def partitions_of(path):
    return len(open_table(path).windows(reading.PARTITION_BYTES, reading.PARTITION_CELLS))


def one_iteration(network, holey, partitions, client):
    """From the counts between EM's reports of progress."""
    marks = []

    def mark(doing, _):
        if "EM" in doing:
            marks.append((traffic[0].sent, traffic[0].received))

    with recording_traffic() as traffic, events.on_progress(mark):
        pgmio.learn(holey, structure=network, scheduler=client)
    sent, received = ((b - a) // partitions for a, b in zip(*marks[:2], strict=True))
    cells = sum(network.table(name).p.size for name in network.variables)
    print(f"One of EM's {len(marks) + 1} iterations, for {cells} cells of tables: {sent:,} bytes")
    print(f"to each partition, and {received:,} back.")


def main():
    made = parser(__doc__, PARTS)
    made.add_argument("--rows", type=int, default=10_000_000, help="in the larger table")
    arguments = made.parse_args()
    model = arguments.folder / "models" / "bnlearn" / "alarm.bif.gz"
    print_versions("dask", "distributed")
    with tempfile.TemporaryDirectory() as scratch:
        if "alone" in arguments.only:
            alone(model, Path(scratch), arguments.rows)
        if "cluster" in arguments.only:
            on_a_cluster(model, Path(scratch), arguments.rows // 2)


if __name__ == "__main__":
    main()
