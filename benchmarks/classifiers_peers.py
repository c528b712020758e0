"""Every pair of search and estimate, and four peers, on the UCI sets with all their classes.

All meet the same stratified folds. `CategoricalNB` and pyAgrum's TAN get the bins that pgmio finds
in the training rows, add-one smoothing, and an empty cell as a category. Logistic regression and
the random forest get the numbers themselves, standardised, and the other columns one-hot.
"""

import warnings
from dataclasses import replace
from functools import lru_cache

import classifiers_common as common
import harness
import numpy as np
from classifiers_common import FOLDS, cpu_timed, task_for
from pyagrum.lib.discreteTypeProcessor import DiscreteTypeProcessor
from pyagrum.skbn import BNClassifier
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import CategoricalNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from threadpoolctl import threadpool_limits

from pgmio.engines.inference import solver_for
from pgmio.engines.learning.model_selection import stratified_folds
from pgmio.engines.learning.network import ESTIMATES, find_graph, learn_network, with_defaults
from pgmio.engines.learning.structure.constraints import CLASSIFIER_SEARCHES

PAIRS = [f"{search}+{estimate}" for search in CLASSIFIER_SEARCHES for estimate in ESTIMATES]


@lru_cache(len(CLASSIFIER_SEARCHES))
def searched(train, search):
    """The seconds that the search takes, and the graph, which the three estimates share."""
    seconds, found = cpu_timed(find_graph, train, with_defaults(task_for(train, search=search)))
    names = [variable.name for variable in train.variables]
    parents = ([names[u] for u in own] for own in found.parents)
    return seconds, dict(zip(names, parents, strict=True))


def with_pgmio(pair, train, test):
    search, estimate = pair.split("+")
    searching, graph = searched(train, search)
    task = replace(task_for(train, estimate=estimate, max_size=0), structure=graph)
    seconds, fit = cpu_timed(learn_network, train, task)
    solver = solver_for(fit.model, task.resources)
    posteriors = solver.predict(test.codes, len(test.codes) - 1)
    return searching + seconds, posteriors.argmax(axis=1)


def as_categories(train, test):
    """Both parts' features, and each feature's number of categories. Constant ones are left out."""
    states = train.cardinalities[:-1]
    parts = [data.codes[:-1].T for data in (train, test)]
    counts = states + (np.vstack(parts) < 0).any(axis=0)
    return [np.where(part < 0, states, part)[:, counts > 1] for part in parts], counts[counts > 1]


def categorical_nb(counts):
    return CategoricalNB(min_categories=counts)


def pyagrum_tan(counts):
    types = DiscreteTypeProcessor()
    for i, count in enumerate(counts):
        types.setDiscretizationParameters(f"x{i}", "NoDiscretization", f"[{count}]")
    return BNClassifier(type_processor=types, learningMethod="TAN", prior="Smoothing")


def on_numbers(classifier, is_nominal):
    numbers = make_pipeline(SimpleImputer(keep_empty_features=True), StandardScaler())
    one_hot = OneHotEncoder(handle_unknown="ignore")
    columns = make_column_transformer((one_hot, is_nominal), (numbers, ~is_nominal))
    return make_pipeline(columns, classifier)


ON_BINS = {"CategoricalNB": categorical_nb, "pyAgrum TAN": pyagrum_tan}
ON_NUMBERS = {
    "logistic regression": lambda: LogisticRegression(max_iter=1000),
    "random forest": lambda: RandomForestClassifier(random_state=0),
}
METHODS = [*PAIRS, *ON_BINS, *ON_NUMBERS]


def outcome(method, columns, rows, train, test):
    """The seconds that training took, and the test rows' predicted classes."""
    if method in PAIRS:
        return with_pgmio(method, train, test)
    if method in ON_BINS:
        (X, unseen), counts = as_categories(train, test)
        peer = ON_BINS[method](counts)
    else:
        X, unseen = (np.column_stack([values[own] for values, _ in columns[:-1]]) for own in rows)
        is_nominal = np.array([states is not None for _, states in columns[:-1]])
        peer = on_numbers(ON_NUMBERS[method](), is_nominal)
    with warnings.catch_warnings(action="ignore"), threadpool_limits(1):
        return cpu_timed(peer.fit, X, train.codes[-1])[0], peer.predict(unseen)


def cross_validated(name, arguments):
    """(accuracy, seconds) x methods x folds."""
    prepared, columns = common.read(arguments.folder, name)
    results = []
    for repeat in range(arguments.repeats):
        rng = np.random.default_rng(repeat)
        for rows in stratified_folds(prepared.dataset.codes[-1], FOLDS, rng):
            train, test = prepared.fold(*rows)
            outcomes = (outcome(m, columns, rows, train, test) for m in arguments.methods)
            results.append([(100 * np.mean(c == test.codes[-1]), s) for s, c in outcomes])
    return np.transpose(results)


def default_pair(folder, name):
    options = with_defaults(task_for(common.read(folder, name)[0].dataset)).options
    return f"{options.search}+{options.estimate}"


def main():
    parser = common.parser(__doc__, repeats=1)
    parser.add_argument("--methods", nargs="+", default=METHODS, choices=METHODS, metavar="NAME")
    arguments = parser.parse_args()
    default = default_pair(arguments.folder, arguments.only[0])
    arguments.methods = list(dict.fromkeys([default, *arguments.methods]))
    harness.print_versions("scikit-learn", "pyagrum")
    harness.print_header("set", *arguments.methods)
    results = []
    for name, found in zip(
        arguments.only, common.each_set(cross_validated, arguments), strict=True
    ):
        harness.print_row(name, *(f"{value:.1f}" for value in found[0].mean(axis=1)))
        results.append(found)
    accuracies, seconds = np.transpose(results, (1, 2, 0, 3))  # each is methods x sets x folds
    harness.print_header("method", "mean accuracy", f"{default} wins/ties/losses", "training time")
    for method, own, times in zip(arguments.methods, accuracies, seconds, strict=True):
        record = common.wins_ties_losses(accuracies[0] - own)
        harness.print_row(method, f"{own.mean():.2f}", record, harness.duration(times.mean()))


if __name__ == "__main__":
    main()
