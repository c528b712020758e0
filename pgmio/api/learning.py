"""`learn`: from a table to a model that records how it was made."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from pgmio.api.cluster import cluster_for
from pgmio.api.files import PathLike
from pgmio.api.keywords import as_options
from pgmio.api.models import load
from pgmio.api.structure import structure_from
from pgmio.api.tables import open_table
from pgmio.api.training import coded_like, prepare_for_structure
from pgmio.core import VERSION, events
from pgmio.core.errors import OptionError
from pgmio.core.options import flag
from pgmio.core.text import listing, quote
from pgmio.data.dataset import Dataset
from pgmio.data.options import ColumnOptions, ReadOptions
from pgmio.data.preparing.prepare import Prepared, prepare
from pgmio.data.source import TableSource
from pgmio.engines.inference.resources import Resources
from pgmio.engines.learning.learners import fit_report, learner_for
from pgmio.engines.learning.options import LearnOptions
from pgmio.engines.learning.task import Clock, Task
from pgmio.model import BayesNet, Model

if TYPE_CHECKING:
    from pgmio.api.cluster.connection import Cluster

BRINGS_MEANING = ("na", "usual_na", "weights", "fold_case")  # the rest only say how it was saved


def learn(
    table: Any,
    *,
    kind: str | None = None,
    target: str | None = None,
    structure: Any = None,
    update: Model | PathLike | None = None,
    valid: Any = None,
    seed: int = 0,
    threads: int | None = None,
    max_memory: float | str | None = None,
    scheduler: Any = None,
    strict: bool = False,
    **options: Any,
) -> Model:
    """A model of `table`: a path, a pandas, polars or Arrow table, or a Dask DataFrame.

    kind: "bn" (the default), "nb", "pdg", or "auto" for the best of them on held-out rows.
    target: the class, to learn a classifier.
    structure: a graph to keep: a model, a file, (parent, child) pairs, or each name's parents.
    update: a model to refine with these rows. valid: a table of held-out rows.
    scheduler: a Dask scheduler's address, a Dask client, or "local".
    options: those of `pgmio learn`, with underscores, such as `max_size=10_000` or `drop=["id"]`.

    What the learner found is in the model's `provenance["report"]`.
    """
    given = {"structure": structure, "update": update, "valid": valid}
    keywords = {"kind": kind, "target": target, "seed": seed, **options}
    with events.strictly(strict):
        return learn_with_notes(table, given, keywords, threads, max_memory, scheduler)[0]


def learn_with_notes(
    table: Any,
    given: Mapping[str, Any],
    keywords: Mapping[str, Any],
    threads: int | None,
    max_memory: float | str | None,
    scheduler: Any = None,
) -> tuple[Model, dict[str, Any]]:
    """The model, and how the table's file was written. `given` has structure, update and valid."""
    resources = Resources.of(threads, max_memory)
    options, read, columns = as_options(keywords, LearnOptions, ReadOptions, ColumnOptions)
    task = Task(
        options,
        resources,
        Clock(options.time_limit),
        previous=_previous(given["update"], options, columns),
    )
    kind = options.kind or (task.previous.kind if task.previous else "bn")
    options.check_together(kind, given)
    source = open_table(table, read, resources.threads)
    with cluster_for(scheduler, table, resources.threads) as cluster:
        # Each fold is binned afresh from the columns as they came, so folds need them all here.
        holder = None if options.folds else cluster
        prepared, task = _prepared(source, columns, given["structure"], task, holder)
        data, notes = prepared.dataset, prepared.notes
        if given["valid"] is not None:
            task = replace(task, valid=coded_like(given["valid"], data, source, resources.threads))
        if cluster is None:
            digest, sample = data.digest(), dict[str, int]()
        else:
            from pgmio.api.cluster.learning import placed

            data, task, digest, sample, facts = placed(cluster, data, kind, task)
            notes = notes | {"cluster": facts}
        model, report = _learned(data, prepared, kind, task)
    meaning = {name: value for name, value in read.given().items() if name in BRINGS_MEANING}
    used = {**options.given(), "kind": kind, **columns.given(), **meaning}
    used.update({name: True for name, value in given.items() if value is not None})
    used.pop("seed", None)
    provenance = {
        "pgmio": VERSION,
        "data": {"sha256": digest, **prepared.summary},
        "options": dict(sorted(used.items())),
        "seed": options.seed,
        "report": report | sample,
    }
    return model.replace(target=task.options.target or model.target, provenance=provenance), notes


def _learned(
    data: Dataset, prepared: Prepared, kind: str, task: Task
) -> tuple[Model, dict[str, Any]]:
    options, learner, report = task.options, learner_for(kind, task), {}
    if options.folds:
        from pgmio.engines.learning.cross_validation import cross_validate

        brief = replace(task, clock=task.clock.share(options.folds / (options.folds + 1)))
        report["cross_validation"] = cross_validate(data, prepared.fold, learner, brief)
    fit = learner(data, replace(task, clock=task.clock.share(0.3)) if options.bootstrap else task)
    if options.bootstrap:
        from pgmio.engines.learning.bn.bootstrap import bootstrap

        report["bootstrap"] = bootstrap(data, fit.model, task)
    return fit.model, fit_report(fit, data, task) | report


def _previous(
    update: Model | PathLike | None, options: LearnOptions, columns: ColumnOptions
) -> BayesNet | None:
    if update is None:
        return None
    model = update if isinstance(update, Model) else load(update)
    if not isinstance(model, BayesNet):
        message = "a decision graph keeps no counts; give it as --structure to learn on its forest"
        raise OptionError(message, "--update")
    if options.kind not in (None, model.kind):
        raise OptionError(f"the model to update is of kind {model.kind}, and stays so", "--kind")
    for name in columns.given().keys() - {"drop"}:
        raise OptionError(
            "does not apply with --update, which keeps the model's variables", flag(name)
        )
    return model


def _prepared(
    source: TableSource,
    columns: ColumnOptions,
    structure: Any,
    task: Task,
    cluster: "Cluster | None",
) -> tuple[Prepared, Task]:
    read: Callable[..., Prepared] = prepare
    if cluster is not None:
        from pgmio.api.cluster.rows import prepare_on

        read = partial(prepare_on, cluster)
    prepare_with = partial(
        read, source, target=task.options.target, max_memory=task.resources.memory
    )
    if task.previous is not None:
        known = list(task.previous.variables.values())
        prepared = prepare_with(columns, known=known, only=())
        prepared = replace(prepared, dataset=prepared.dataset.select(list(task.previous.variables)))
    elif structure is not None:
        prepared, parents = prepare_for_structure(
            prepare_with, source, columns, structure_from(structure), cluster
        )
        names = {variable.name for variable in prepared.dataset.variables}
        if absent := [name for name in parents if name not in names]:
            raise OptionError(
                f"names {listing(absent)}, which the table's options leave out", "--structure"
            )
        target = prepared.target
        if (
            target
            and not parents.get(target)
            and not any(target in own for own in parents.values())
        ):
            message = f"gives {quote(target)} no arc, so every row gets the same prediction"
            events.warn("no-features", "--structure", message)
        task = replace(task, structure=parents)
    else:
        prepared = prepare_with(columns)
    return prepared, task.with_options(target=prepared.target)
