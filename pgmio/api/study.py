"""`compare`: which language is best for a table, at which size."""

from pathlib import Path
from typing import Any

from pgmio.api import files
from pgmio.api.cluster import spreading
from pgmio.api.files import PathLike
from pgmio.api.keywords import as_options
from pgmio.api.learning import BRINGS_MEANING
from pgmio.api.models import save
from pgmio.api.tables import open_table
from pgmio.api.training import coded_like
from pgmio.core import VERSION, events
from pgmio.core.errors import FileError, OptionError
from pgmio.core.options import flag, whole_number
from pgmio.core.text import quote, shortest
from pgmio.data.options import ColumnOptions, ReadOptions
from pgmio.data.preparing.prepare import prepare
from pgmio.engines import study
from pgmio.engines.inference.resources import Resources
from pgmio.engines.learning.options import LearnOptions
from pgmio.engines.learning.rows import merged
from pgmio.engines.learning.splits import hold_out
from pgmio.engines.learning.task import Clock, Task

_TEST_SHARE = 0.2


def compare(
    table: Any,
    *,
    test: Any = None,
    out: PathLike | None = None,
    models: PathLike | None = None,
    max_size: int | None = None,
    search: str | None = None,
    time_limit: float | None = None,
    queries: int = 1000,
    query_variables: int | None = None,
    evidence_variables: int | None = None,
    seed: int = 0,
    threads: int | None = None,
    max_memory: float | str | None = None,
    scheduler: Any = None,
    **options: Any,
) -> dict[str, Any]:
    """Learn all three languages at many sizes, and return what `pgmio compare --json` prints.

    test: a table of test rows; by default a fifth of `table` is set aside.
    out: where to write the report as one HTML file. models: a folder to keep the models in.
    scheduler: a Dask scheduler's address, a Dask client, or "local", to learn the models there.
    options: those of `learn` for reading the table and for its columns.
    """
    read, columns = as_options(options, ReadOptions, ColumnOptions)
    (learning,) = as_options(
        {"max_size": max_size, "search": search, "time_limit": time_limit, "seed": seed},
        LearnOptions,
    )
    learning.check_together("bn", {})
    counts = {
        "queries": (queries, 1),
        "query_variables": (query_variables, 1),
        "evidence_variables": (evidence_variables, 0),
    }
    for name, (value, least) in counts.items():
        if value is not None:
            whole_number(least)(value, flag(name))
    _check_outputs(out, models)
    task = Task(learning, Resources.of(threads, max_memory), Clock(time_limit).share(0.85))
    source = open_table(table, read, task.resources.threads)
    prepared = prepare(source, columns, max_memory=task.resources.memory)
    train = prepared.dataset
    if test is None:
        train, held_out = hold_out(merged(train), _TEST_SHARE, task.generator())
    else:
        held_out = coded_like(test, train, source, task.resources.threads)
    asked, given = study.query_sizes(len(train.variables), query_variables, evidence_variables)
    with spreading(task, scheduler, table) as spread:
        points = study.curves(train, held_out, spread)
    if task.clock.was_reached:
        events.warn("time-limit", "--time-limit", "the time ran out, so the curves are incomplete")
    questions = study.random_queries(held_out, queries, asked, given, task.generator(1))
    result: dict[str, Any] = {
        "data": prepared.summary,
        "train_rows": shortest(train.total),
        "test_rows": shortest(held_out.total),
        "variables": len(train.variables),
        "entropy_bound": {
            "train": study.entropy_bound(train),
            "test": study.entropy_bound(held_out),
        },
        "queries": {"count": queries, "query_variables": asked, "evidence_variables": given},
        "models": study.entries(points, questions, train.total, task.resources),
        "recommendation": study.recommend(points),
    }
    shared = {k: v for k, v in learning.given().items() if k in ("max_size", "seed")}
    shared |= columns.given() | {k: v for k, v in read.given().items() if k in BRINGS_MEANING}
    for point, entry in zip(points, result["models"], strict=True):
        entry["options"] = point.options | shared
    if models is not None:
        _keep(points, result["models"], Path(models))
    if out is not None:
        from pgmio.report.study.page import report

        page = report(result, Path(source.place).name or "a table")
        with files.writing(out) as stream:
            stream.write(page.encode())
    return result


def _check_outputs(out: PathLike | None, models: PathLike | None) -> None:
    if out is not None and out != files.PIPE:
        if files.suffix_of(out) not in (".html", ".htm"):
            raise OptionError(
                f"the report is a page, so name it .html, not {quote(str(out))}", "--out"
            )
        files.check_writable(out)
    if models is not None:
        try:
            Path(models).mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise FileError(f"cannot be made a folder: {error.strerror}", str(models)) from None


def _keep(points: list[study.Point], entries: list[dict[str, Any]], folder: Path) -> None:
    for i, (point, entry) in enumerate(zip(points, entries, strict=True)):
        events.progress("Saving the models", i / len(points))
        entry["file"] = f"{i + 1:02}-{point.model.kind}-{point.size}.json"
        report = {key: entry[key] for key in ("train", "test", "bic_score")}
        report["smoothing"] = point.smoothing  # which an update needs
        provenance = {"pgmio": VERSION, "options": entry["options"], "report": report}
        save(point.model.replace(provenance=provenance), folder / entry["file"])
