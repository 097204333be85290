"""The trainers that learn a sentence at a time: AdaGrad and the averaged perceptron."""

import random
from abc import ABC, abstractmethod
from collections.abc import Callable

import numpy as np

from crftag.corpus import slices
from crftag.errors import TrainingError
from crftag.kernels.learning import Loss, correct, descend, shrink
from crftag.kernels.links import set_links
from crftag.kernels.simd import aligned_zeros
from crftag.kernels.weights import Step
from crftag.lattice import Machine
from crftag.strings import offsets_of
from crftag.training.problem import Problem
from crftag.weights import LARGEST_WEIGHT, Weights, WeightTable

FIRST_SQUARES = 0.01
CALL_FLOATS = 1 << 20  # of scores in one kernel call, which Ctrl-C must wait for


class OnlineTrainer(ABC):
    def __init__(self, problem: Problem, layout: WeightTable, seed: int) -> None:
        self.problem, self.layout, self.table = problem, layout, layout.table
        self.learner, self.random = problem.learner(layout.table), random.Random(int(seed))

    def epoch(self, sentences: np.ndarray, pace: float, progress: Callable[[float], None]) -> float:
        """Learn from the sentences in a random order, at `pace` times the usual rate. Return the objective."""
        keys = np.frombuffer(
            self.random.randbytes(8 * len(sentences)), "<i8"
        )  # numpy.random is slow to import
        order, total = sentences[np.argsort(keys)], 0.0
        set_links(self.table, self.problem.links, self.learner.states, self.learner.graph)
        for first, end in slices(
            offsets_of(self.problem.lengths[order]), CALL_FLOATS // self.problem.states.count
        ):
            total += self._learn(order[first:end], pace)
            progress(end / len(order))
            if not abs(total) < LARGEST_WEIGHT:
                raise TrainingError("training diverged\nLower --rate, or scale the features' values down.")
        return total

    @abstractmethod
    def _learn(self, sentences: np.ndarray, pace: float) -> float: ...

    @abstractmethod
    def values(self) -> np.ndarray:
        """A copy of the model's weights, laid out like the table."""

    def _importance(self, places: np.ndarray, values: np.ndarray) -> np.ndarray | None:
        return None

    def weights(self, values: np.ndarray) -> tuple[Weights, np.ndarray | None]:
        """Those of `values` that are not 0, and their importance if the trainer knows it."""
        places = np.flatnonzero(values != 0)
        weights = self.layout.weights_at(places, values)
        return weights, self._importance(places, weights.values)

    def machine(self, values: np.ndarray, floor: float) -> Machine:
        table, states = self.table._replace(weights=values), self.problem.states
        return Machine(states, table, states.graph(table, self.problem.links)[0], floor)


class AdaGrad(OnlineTrainer):
    """After each epoch come the L1 and L2 `penalties`, and weights of less than `least` importance are cut."""

    def __init__(
        self,
        problem: Problem,
        layout: WeightTable,
        seed: int,
        loss: Loss,
        rate: float,
        penalties: tuple[float, float],
        least: float,
    ) -> None:
        super().__init__(problem, layout, seed)
        self.loss, self.rate, self.penalties, self.least = (
            loss,
            float(rate),
            tuple(map(float, penalties)),
            least,
        )
        self.squares = aligned_zeros(len(self.table.weights), clear=False)
        self.squares[:] = FIRST_SQUARES

    def _step(self, pace: float) -> Step:
        return Step(self.table.weights, self.squares, -self.rate * pace)

    def _learn(self, sentences: np.ndarray, pace: float) -> float:
        loss = self.loss._replace(seed=self.random.getrandbits(62))
        return descend(self.learner, self.problem.examples, sentences, loss, self._step(pace))

    def epoch(self, sentences: np.ndarray, pace: float, progress: Callable[[float], None]) -> float:
        return super().epoch(sentences, pace, progress) + shrink(
            self._step(pace), *self.penalties, self.least
        )

    def values(self) -> np.ndarray:
        return self.table.weights.copy()

    def _importance(self, places: np.ndarray, values: np.ndarray) -> np.ndarray:
        return values * values * np.sqrt(self.squares[places])


class Perceptron(OnlineTrainer):
    def __init__(self, problem: Problem, layout: WeightTable, seed: int) -> None:
        super().__init__(problem, layout, seed)
        self.lags, self.clock = aligned_zeros(len(self.table.weights)), 0
        self.path = np.zeros(int(problem.lengths.max()), np.int32)

    def _learn(self, sentences: np.ndarray, pace: float) -> float:
        total = correct(self.learner, self.problem.examples, sentences, self.clock, self.lags, self.path)
        self.clock += len(sentences)
        return total

    def values(self) -> np.ndarray:
        return self.table.weights - self.lags / np.float32(self.clock)
