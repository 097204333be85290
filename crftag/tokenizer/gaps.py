"""A linear model that says whether to cut at a gap, from a prior and the two pieces on each side."""

from typing import Any, NamedTuple

import numpy as np

from crftag.kernels.tokenizing import Pieces, vote

# For each of the four pieces: - ignores it, s sees its symbol, l its length too, and w its letters.
VIEWS = "-ss- sss- -sss ssss -ll- llll -ws- -sw- -ww- wws- -sww -wss ssw- -wsw wsw-"
TEMPLATES = np.array([["-slw".index(view) for view in template] for template in VIEWS.split()], np.uint8)
MARGIN = 32
STEPS = 3, 2, 1  # one for each pass over the examples


def _vote(
    pieces: Pieces, gaps: np.ndarray, priors: np.ndarray, weights: np.ndarray, margins: np.ndarray, step: int
) -> np.ndarray:
    scores = priors.copy()
    vote(pieces, gaps, TEMPLATES, weights, scores, margins, step, np.zeros(16 + len(TEMPLATES), np.int64))
    return scores


class GapModel(NamedTuple):
    """Only departures from the priors get weights, so a small corpus leaves the conventions standing."""

    weights: np.ndarray = np.zeros(1, np.int16)  # [2^k], by hash

    @staticmethod
    def learn(pieces: Pieces, gaps: np.ndarray, priors: np.ndarray, is_cut: np.ndarray) -> "GapModel":
        """A perceptron with a margin and falling steps."""
        surprises = int(np.count_nonzero((priors > 0) != is_cut))
        if not surprises:
            return GapModel()
        weights = np.zeros(1 << min(max(16 * surprises, 1 << 14).bit_length(), 20), np.int16)
        order = np.argsort((np.arange(len(gaps)) * 40503).astype(np.uint16), kind="stable")  # a fixed shuffle
        gaps, priors, margins = gaps[order], priors[order], np.where(is_cut[order], MARGIN, -MARGIN)
        for step in STEPS:
            _vote(pieces, gaps, priors, weights, margins, step)
        return GapModel(weights)

    def cuts(self, pieces: Pieces, gaps: np.ndarray, priors: np.ndarray) -> np.ndarray:
        return _vote(pieces, gaps, priors, self.weights, priors, 0) > 0

    @staticmethod
    def from_state(weights: Any) -> "GapModel":
        if checked(weights, np.int16).size.bit_count() != 1:
            raise ValueError("a gap model's size must be a power of two")
        return GapModel(weights)


def checked(array: Any, dtype: type, size: int | None = None) -> np.ndarray:
    """A stored vector, if it has this type and size."""
    if not isinstance(array, np.ndarray) or array.dtype != dtype or array.ndim != 1:
        raise TypeError(f"expected a vector of {np.dtype(dtype)}")
    if size not in (None, len(array)):
        raise ValueError(f"expected {size} values, found {len(array)}")
    return array
