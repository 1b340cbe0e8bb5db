"""A method's error rates on every fold and draw. The store keeps them, so every notebook reads the same numbers."""

import itertools

import numpy as np

from ivlib.numerics.arrays import Floats
from ivlib.numerics.bootstrap import over_draws
from ivlib.numerics.projections import SingularScatterError
from ivlib.study.folds import EVERYTHING, Setting, TrainedFold
from ivlib.study.methods import Method
from ivlib.system.runner import Runner
from ivlib.system.store import Store, code, entry

CODE = ("numerics/*", "system/embeddings", "study/folds", "study/measuring", "system/tested", "study/tuning")
COHORT_DRAWS = 3  # where every recording trains, only the impostors are left to draw


def rates_of(method: Method, setting: Setting, folds: list[TrainedFold], n_draws: int, runner: Runner) -> Floats:
    """Each fold's `Tested.rates`, as the mean over draws: (folds, conditions, 3, 1 + resamples). NaN is singular."""
    if setting == EVERYTHING:
        n_draws = 1 if method.norm == "none" else min(n_draws, COHORT_DRAWS)
    description, store = method.description(), Store()
    names = {fold: entry("rates", code(*CODE), fold.key, description, setting, n_draws) for fold in folds}
    rates = {fold: kept["rates"] for fold, name in names.items() if description and (kept := store.find(name))}
    missing = [fold for fold in folds if fold not in rates]

    def measure(task: tuple[TrainedFold, int]) -> Floats:
        fold, draw = task
        try:
            return fold.tested.rates(fold.scores(method, setting, draw))
        except SingularScatterError:
            return np.nan * fold.tested.rates(np.zeros(len(fold.trials)))

    for fold in missing:
        fold.load(method)
    found = list(runner.map(measure, list(itertools.product(missing, range(n_draws)))))
    for place, fold in enumerate(missing):
        draws = np.array(found[place * n_draws : (place + 1) * n_draws])
        rates[fold] = over_draws(draws, [fold.seed, fold.number, n_draws])
        if description:
            store.write(names[fold], {"rates": rates[fold]})
    return np.array([rates[fold] for fold in folds])
