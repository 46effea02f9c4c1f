"""This module holds Newton's method with step halving, by which the logistic, probit and link models are fitted.

A model supplies two functions. One evaluates its cost, a deviance, at some parameters. The other proposes the step

    step = information^-1 gradient,    gain = step . gradient,

where the gradient is that of the log likelihood, and the gain is the fall in deviance that the step should bring.
"""

from collections.abc import Callable
from typing import Generic, NamedTuple, TypeVar

import numpy as np

State = TypeVar("State")  # what a model works out with its cost and needs again for its next step, such as the risks


class Step(NamedTuple):
    """A model proposes this change in its parameters, and expects its deviance to fall by `gain`."""

    change: np.ndarray
    gain: float


class Minimum(NamedTuple, Generic[State]):
    """The search ended at these parameters."""

    parameters: np.ndarray
    cost: float
    state: State
    last_step: Step | None  # the one that was too small to take, or None if the fit did not converge


def minimise(
    start: np.ndarray,
    evaluate: Callable[[np.ndarray], tuple[float, State]],
    propose: Callable[[np.ndarray, State], Step | None],
    *,
    settled: float,
    most_steps: int,
    most_halvings: int,
) -> Minimum[State]:
    """Take Newton's steps from `start`, until one promises a gain below `settled`.

    A step that does not lower the cost is halved. The search gives up if halving does not help, if the model can
    propose no step, or after `most_steps`.

    >>> def evaluate(x): return float(x @ x), None
    >>> def propose(x, _): return Step(-x, float(x @ x))
    >>> minimise(np.ones(2), evaluate, propose, settled=1e-9, most_steps=5, most_halvings=5).cost
    0.0
    """
    parameters = start
    cost, state = evaluate(parameters)
    for _ in range(most_steps):
        step = propose(parameters, state)
        if step is None:
            break
        if step.gain < settled:
            return Minimum(parameters, cost, state, step)
        for halvings in range(most_halvings):
            trial = parameters + step.change / 2**halvings
            trial_cost, trial_state = evaluate(trial)
            if trial_cost < cost:
                break
        else:
            break
        parameters = trial
        cost = trial_cost
        state = trial_state
    return Minimum(parameters, cost, state, None)
