"""Runs a model over a table, a chunk at a time, so that memory stays flat."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from pgmio.api.keywords import as_options
from pgmio.api.tables import open_table
from pgmio.core import events
from pgmio.core.arrays import Floats
from pgmio.core.text import plural
from pgmio.data.dataset import Dataset
from pgmio.data.encoder import Encoder
from pgmio.data.options import ReadOptions
from pgmio.data.source import TableSource
from pgmio.engines.inference.resources import Resources
from pgmio.engines.inference.scoring import Tally, posteriors_of
from pgmio.engines.inference.solver import Solver
from pgmio.model import Model


class Batches:
    def __init__(self, model: Model, solver: Solver, resources: Resources) -> None:
        self.model, self.solver, self.resources = model, solver, resources

    def open(
        self,
        table: Any,
        reading: Mapping[str, Any],
        ignore: Sequence[str] = (),
        aligned: bool = True,
    ) -> tuple[TableSource, Encoder]:
        (options,) = as_options(reading, ReadOptions)
        source = open_table(table, options, self.resources.threads, aligned=aligned)
        return source, Encoder(self.model.variables.values(), options, ignore)

    def chunks(
        self, source: TableSource, encoder: Encoder
    ) -> Iterator[tuple[pa.RecordBatch, Dataset]]:
        """Each chunk as it came and as codes. What matched nothing is reported at the end."""
        for chunk in source:
            with events.about(source.place):
                coded = encoder.encode(chunk, self.resources.threads)
            yield chunk, coded
            events.progress("Working through the rows", source.fraction)
        with events.about(source.place):
            encoder.finish()

    def position(self, name: str) -> int:
        return list(self.model.variables).index(self.model.variables[name].name)

    def log_prob(self, table: Any, reading: Mapping[str, Any]) -> Floats:
        chunks = self.chunks(*self.open(table, reading))
        return np.concatenate([self.solver.log_prob(coded.codes) for _, coded in chunks])

    def predict(self, table: Any, target: str, reading: Mapping[str, Any]) -> Floats:
        position = self.position(target)
        source, encoder = self.open(table, reading, ignore=[target])
        parts = [
            self.solver.predict(coded.codes, position) for _, coded in self.chunks(source, encoder)
        ]
        posteriors = parts[0] if len(parts) == 1 else np.concatenate(parts)
        impossible = np.flatnonzero(posteriors @ np.ones(posteriors.shape[1]) == 0)
        if len(impossible):
            warn_of_impossible(source, len(impossible), impossible[0], "their posteriors are all 0")
        return posteriors

    def score(self, table: Any, reading: Mapping[str, Any]) -> dict[str, Any]:
        source, encoder = self.open(table, reading, aligned=False)
        target = self.model.target
        tally = Tally(None if target is None else self.model.variables[target])
        for _, coded in self.chunks(source, encoder):
            tally.add_rows(self.solver.log_prob(coded.codes), coded.weights)
            if target is not None:
                position = self.position(target)
                posteriors = posteriors_of(self.solver, coded.codes, position)
                tally.add_predictions(posteriors, coded.codes[position], coded.weights)
        return {**tally.summary(), "unseen_cells": encoder.unseen_cells}


def warn_of_impossible(source: TableSource, count: int, first: int, outcome: str) -> None:
    message = f"the model gives {plural(count, 'row')} probability 0, first row {first + 1:,}"
    events.warn("impossible-rows", source.place, f"{message}; {outcome}")
