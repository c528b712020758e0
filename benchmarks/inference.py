"""Exact inference against pyAgrum's best engine for each task, through both public interfaces.

A  one target given three observations, all drawn at random
B  all marginals, with 20% of the variables observed
C  the probability of each row of a table in which 30% of the cells are empty
D  one fixed target's posterior for each row, with a fixed half of the columns observed
E, F  C and D for a table of only 200 rows, whose pattern of columns is new to the engine

Evidence comes from forward samples. Every timed question and row is new to the engine that
answers it, every answer that both give is compared, and tables are data frames of plain strings.
"""

import math
import statistics

import numpy as np
import pandas as pd
import pyagrum as gum
from harness import (
    duration,
    median_time,
    parser,
    print_header,
    print_row,
    print_versions,
    ratio,
    timed,
)

import pgmio
from pgmio.interop import to_pyagrum

NETWORKS = "alarm insurance hepar2 hailfinder win95pts andes pigs pathfinder water munin"
OTHERS = """asia cancer earthquake survey sachs child mildew barley diabetes munin1 munin2 munin3
munin4"""  # and link, on which pyAgrum runs out of memory
SMALL_BATCH, SMALL_BATCHES = 200, 5
QUESTIONS = {"A": 200, "B": 30, "C": 30, "D": 60}  # pyAgrum answers this many for each task
WARM_UP = 3
TABLE_CELLS = 3_000_000
PEERS = (gum.LazyPropagation, gum.ShaferShenoyInference, gum.VariableElimination)


class Contest:
    """One network. Each task returns the seconds per question or row of pgmio and of pyAgrum."""

    def __init__(self, model, seed):
        self.names, self.rng = list(model.variables), np.random.default_rng(seed)
        self.engine, self.network = pgmio.Engine(model), to_pyagrum(normalised(model))
        rows = min(TABLE_CELLS // len(self.names), 50_000)
        self.table, self.warm_up = (self.sample(n, seed + i) for i, n in enumerate([rows, 2_000]))

    def sample(self, rows, seed):
        return self.engine.sample(rows, seed=seed).to_pandas().astype("str")

    def questions(self, task, observed):
        """(target, evidence) pairs."""
        for row in self.table.head(QUESTIONS[task] + WARM_UP).to_dict("records"):
            target, *seen = (self.names[i] for i in self.rng.permutation(len(self.names)))
            yield target, {name: row[name] for name in seen[:observed]}

    def peer(self, ask, cases, ours, engines=PEERS):
        """The time of pyAgrum's best engine, reused, after checking its answers against ours."""
        best = math.inf
        for kind in engines:
            engine = kind(self.network)
            engine.setNumberOfThreads(1)  # it gains nothing from a second one
            trial, _ = median_time(lambda case, e=engine: ask(e, *case), cases[:WARM_UP])
            if trial < 10 * best:
                seconds, theirs = median_time(lambda case, e=engine: ask(e, *case), cases[WARM_UP:])
                for mine, other in zip(ours, theirs, strict=True):
                    np.testing.assert_allclose(mine, as_array(other), rtol=1e-8, atol=1e-9)
                best = min(best, seconds)
        return best

    def task_a(self):
        def ours(case):
            return self.engine.posterior(*case).p

        cases = list(self.questions("A", 3))
        median_time(ours, cases[:WARM_UP])
        seconds, answers = median_time(ours, cases[WARM_UP:])
        return seconds, self.peer(peer_posterior, cases, answers)

    def task_b(self):
        def ours(case):
            marginals = self.engine.marginals(case[1])
            return [marginals[name].p for name in case[0]]

        cases = [e for _, e in self.questions("B", round(0.2 * len(self.names)))]
        cases = [([name for name in self.names if name not in e], e) for e in cases]
        median_time(ours, cases[:WARM_UP])
        seconds, answers = median_time(ours, cases[WARM_UP:])
        return seconds, self.peer(peer_marginals, cases, list(map(as_array, answers)), PEERS[:2])

    def task_c(self):
        table, warm_up = (
            t.mask(self.rng.random(t.shape) < 0.3) for t in (self.table, self.warm_up)
        )
        seconds, answers = self.batch(self.engine.log_prob, table, warm_up)
        cases = [(row,) for row in first_rows(table, "C")]
        return seconds, self.peer(peer_log_prob, cases, answers[WARM_UP : len(cases)], PEERS[:2])

    def task_d(self):
        target, *others = (self.names[i] for i in self.rng.permutation(len(self.names)))
        columns = others[: len(self.names) // 2]
        table = self.table[columns]
        seconds, answers = self.batch(
            lambda t: self.engine.predict(t, target), table, self.warm_up[columns]
        )
        cases = [(target, row) for row in first_rows(table, "D")]
        return seconds, self.peer(peer_row_posterior, cases, answers[WARM_UP : len(cases)])

    def task_e(self):
        def times():
            table = self.small_table()
            table = table.mask(self.rng.random(table.shape) < 0.3)
            seconds, answers = self.first_batch(lambda engine: engine.log_prob(table))
            cases = [(row,) for row in first_rows(table, "C")]
            return seconds, self.peer(
                peer_log_prob, cases, answers[WARM_UP : len(cases)], PEERS[:2]
            )

        return middle_ratio(times() for _ in range(SMALL_BATCHES))

    def task_f(self):
        def times():
            target, *others = (self.names[i] for i in self.rng.permutation(len(self.names)))
            table = self.small_table()[others[: len(self.names) // 2]]
            seconds, answers = self.first_batch(lambda engine: engine.predict(table, target))
            cases = [(target, row) for row in first_rows(table, "C")]
            return seconds, self.peer(peer_row_posterior, cases, answers[WARM_UP : len(cases)])

        return middle_ratio(times() for _ in range(SMALL_BATCHES))

    def small_table(self):
        return self.sample(SMALL_BATCH, int(self.rng.integers(2**32)))

    def first_batch(self, work):
        """On an engine that has been built, as pyAgrum's has, but has seen no table."""
        engine = pgmio.Engine(self.engine.model)
        engine.probability({})
        seconds, answers = timed(lambda: work(engine))
        return seconds / SMALL_BATCH, answers

    def batch(self, work, table, warm_up):
        work(warm_up)
        seconds, answers = timed(lambda: work(table))
        return seconds / len(table), answers


def middle_ratio(pairs):
    ranked = sorted(pairs, key=lambda pair: pair[1] / pair[0])
    return ranked[len(ranked) // 2]


def normalised(model):
    """pgmio divides each row by its sum, and pyAgrum does not."""
    tables = {name: model.table(name).p for name in model.variables}
    return model.replace(tables={n: p / p.sum(axis=-1, keepdims=True) for n, p in tables.items()})


def first_rows(table, task):
    rows = table.head(QUESTIONS[task] + WARM_UP).to_dict("records")
    return [{name: state for name, state in row.items() if not pd.isna(state)} for row in rows]


def as_array(answer):
    return np.concatenate(answer) if isinstance(answer, list) else answer


def peer_posterior(engine, target, evidence):
    engine.setTargets({target})
    return peer_row_posterior(engine, target, evidence)


def peer_row_posterior(engine, target, evidence):
    if engine.nbrTargets() != 1:
        engine.setTargets({target})
    engine.setEvidence(evidence)
    return engine.posterior(target).toarray()


def peer_marginals(engine, names, evidence):
    engine.setEvidence(evidence)
    engine.makeInference()
    return [engine.posterior(name).toarray() for name in names]


def peer_log_prob(engine, evidence):
    engine.setEvidence(evidence)
    return math.log(engine.evidenceProbability())


def main():
    arguments = parser(__doc__, NETWORKS.split())
    arguments.add_argument("--tasks", default="ABCDEF")
    arguments.add_argument("--others", action="store_true", help=f"instead: {OTHERS}")
    arguments.add_argument("--seed", type=int, default=0)
    options = arguments.parse_args()
    print_versions("pyagrum")
    print_header("network", *(f"{task}: pgmio, times faster" for task in options.tasks))
    ratios = {task: [] for task in options.tasks}
    for name in OTHERS.split() if options.others else options.only:
        contest = Contest(
            pgmio.load(options.folder / f"models/bnlearn/{name}.bif.gz"), options.seed
        )
        cells = []
        for task in options.tasks:
            ours, theirs = getattr(contest, f"task_{task.lower()}")()
            ratios[task].append(theirs / ours)
            cells.append(f"{duration(ours)}, {ratio(theirs / ours)}")
        print_row(name, *cells)
    print_row("**geometric mean**", *(ratio(statistics.geometric_mean(r)) for r in ratios.values()))
    print_row("**worst**", *(ratio(min(r)) for r in ratios.values()))


if __name__ == "__main__":
    main()
