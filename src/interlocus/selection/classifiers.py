"""This module measures how well a panel predicts a disease, by the three classifiers of Xing et al. (2021).

Each fold of the cross-validation selects its own panel, or the scores would be too good.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from interlocus.data.study import Study
from interlocus.data.trait import NO_STATUS
from interlocus.errors import InputError, import_extra
from interlocus.kernels.genotypes.planes import MISSING
from interlocus.progress import tracking

FOLDS = 5
# Each fold is then scored on at least four cases and four controls.
_LEAST_OF_A_STATUS = 4 * FOLDS
# The panel's calls are held as floats, and this many take 800 MB.
_MOST_CALLS = 10**8


def check_classifiers(study: Study, count: int) -> None:
    """Refuse before any work if the classifiers could not be scored on a panel of `count` SNPs."""
    import_extra("sklearn", "interlocus[evaluate]", "--evaluate")
    if min(study.n_cases, study.n_controls) < _LEAST_OF_A_STATUS:
        raise InputError(
            f"--evaluate needs {_LEAST_OF_A_STATUS} cases and {_LEAST_OF_A_STATUS} controls; there are "
            f"{study.n_cases:,} and {study.n_controls:,}."
        )
    if count * study.n_samples > _MOST_CALLS:
        raise InputError(f"--evaluate takes at most {_MOST_CALLS:,} calls: --count times the samples.")


def score_classifiers(study: Study, select: Callable[[Study], np.ndarray], seed: int) -> pd.DataFrame:
    """Return each classifier's accuracy, balanced accuracy and F1 of the cases, over all folds.

    `select` chooses the panel from a fold's training samples. The last row is for always guessing the commoner status.
    """
    from sklearn import metrics, model_selection

    study = study.take(samples=study.status != NO_STATUS)
    status = study.status
    classifiers = _classifiers(seed)
    predictions = {name: np.empty(study.n_samples, np.int8) for name in classifiers}
    folds = model_selection.StratifiedKFold(FOLDS, shuffle=True, random_state=seed).split(status, status)
    with tracking("Scoring classifiers", FOLDS) as advance:
        for training_rows, _ in folds:
            in_training = np.isin(np.arange(study.n_samples), training_rows)
            panel = select(study.take(samples=in_training))
            features = _centred(study.calls(panel).T, in_training)
            for name, classifier in classifiers.items():
                classifier.fit(features[in_training], status[in_training])
                predictions[name][~in_training] = classifier.predict(features[~in_training])
            advance(1)

    return pd.DataFrame(
        {
            "classifier": name,
            "accuracy": metrics.accuracy_score(status, predicted),
            "balanced_accuracy": metrics.balanced_accuracy_score(status, predicted),
            "f1": metrics.f1_score(status, predicted),
        }
        for name, predicted in predictions.items()
    )


def _classifiers(seed: int) -> dict[str, Any]:
    from sklearn import dummy, neural_network, svm, tree

    return {
        "svm": svm.SVC(),
        "decision-tree": tree.DecisionTreeClassifier(min_samples_leaf=5, random_state=seed),
        "neural-network": neural_network.MLPClassifier(
            (32,), learning_rate_init=0.005, early_stopping=True, max_iter=2000, random_state=seed
        ),
        "commoner-status": dummy.DummyClassifier(),
    }


def _centred(calls: np.ndarray, in_training: np.ndarray) -> np.ndarray:
    """Centre `calls`, [sample, snp], on the training samples' means. A missing call becomes 0."""
    is_called = calls != MISSING
    means = np.where(is_called, calls, 0)[in_training].sum(0) / is_called[in_training].sum(0).clip(1)
    return np.where(is_called, calls - means, 0)
