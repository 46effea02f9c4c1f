"""How well a panel predicts status. Each fold selects its own panel, or the scores would be too good."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from interlocus.data.study import Study
from interlocus.data.trait import NO_STATUS
from interlocus.errors import InputError, import_extra
from interlocus.kernels.genotypes.planes import MISSING
from interlocus.progress import tracking

FOLDS = 5
_MOST_CALLS = 10**8


def check_classifiers(study: Study, count: int) -> None:
    import_extra("sklearn", "interlocus[evaluate]", "--evaluate")
    if min(study.n_cases, study.n_controls) < 4 * FOLDS:
        raise InputError(
            f"--evaluate needs {4 * FOLDS} cases and {4 * FOLDS} controls; there are {study.n_cases:,} and "
            f"{study.n_controls:,}."
        )
    if count * study.n_samples > _MOST_CALLS:
        raise InputError(f"--evaluate takes at most {_MOST_CALLS:,} calls: --count times the samples.")


def score_classifiers(study: Study, select: Callable[[Study], np.ndarray], seed: int) -> pd.DataFrame:
    """Accuracy, balanced accuracy and the cases' F1, over all folds. The last row guesses the commoner status."""
    from sklearn import dummy, metrics, model_selection, neural_network, svm, tree

    classifiers = {
        "svm": svm.SVC(),
        "decision-tree": tree.DecisionTreeClassifier(min_samples_leaf=5, random_state=seed),
        "neural-network": neural_network.MLPClassifier(
            (32,), learning_rate_init=0.005, early_stopping=True, max_iter=2000, random_state=seed
        ),
        "commoner-status": dummy.DummyClassifier(),
    }
    study = study.take(samples=study.status != NO_STATUS)
    predicted = np.empty((len(classifiers), study.n_samples), np.int8)
    folds = model_selection.StratifiedKFold(FOLDS, shuffle=True, random_state=seed).split(study.status, study.status)
    with tracking("Scoring classifiers", FOLDS) as advance:
        for rows, _ in folds:
            training = np.isin(np.arange(study.n_samples), rows)
            calls = study.calls(select(study.take(samples=training))).T
            called = calls != MISSING
            means = (calls * called)[training].sum(0) / called[training].sum(0).clip(1)
            features = np.where(called, calls - means, 0)
            for row, classifier in zip(predicted, classifiers.values(), strict=True):
                row[~training] = classifier.fit(features[training], study.status[training]).predict(features[~training])
            advance(1)
    scores = {
        "accuracy": metrics.accuracy_score,
        "balanced_accuracy": metrics.balanced_accuracy_score,
        "f1": metrics.f1_score,
    }
    columns = {name: [score(study.status, row) for row in predicted] for name, score in scores.items()}
    return pd.DataFrame({"classifier": list(classifiers), **columns})
