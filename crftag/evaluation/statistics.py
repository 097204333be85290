"""How far a score can be trusted: confidence intervals, a paired test, and calibration.

A score is a ratio of two sums over sentences (see Comparison.tallies). Sentences with equal tallies are
interchangeable, so a resample draws how many it takes of each kind. That has the same distribution as
drawing the sentences one by one, and costs no more for a million of them than for a thousand.
"""

from dataclasses import dataclass

import numpy as np

SEED = 0
RESAMPLES = 1_000
SHUFFLES = 9_999
LEVEL = 0.95
CALIBRATION_BINS = 10


@dataclass(frozen=True)
class Difference:
    """The second system's main score less the first's."""

    difference: float
    interval: tuple[float, float]
    p_value: float
    significant: bool


@dataclass(frozen=True)
class Bin:
    count: int
    confidence: float  # the mean
    accuracy: float


@dataclass(frozen=True)
class Calibration:
    error: float  # the expected calibration error: the mean gap between confidence and accuracy
    bins: list[Bin]


def ratio(totals: np.ndarray) -> np.ndarray:
    """The score from [..., 2] summed tallies; 0 where there is nothing to score."""
    return totals[..., 0] / np.maximum(totals[..., 1], 1)


def _kinds(tallies: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct rows, and how often each occurs."""
    rows = tallies[np.lexsort(tallies.T)]
    firsts = np.flatnonzero(np.append(True, (rows[1:] != rows[:-1]).any(axis=1)))
    return rows[firsts], np.diff(firsts, append=len(rows))


def _resampled_totals(tallies: np.ndarray) -> np.ndarray:
    rows, counts = _kinds(tallies)
    return np.random.default_rng(SEED).multinomial(len(tallies), counts / len(tallies), RESAMPLES) @ rows


def _middle(values: np.ndarray) -> tuple[float, float]:
    ordered, tail = np.sort(values), round(len(values) * (1 - LEVEL) / 2)
    return float(ordered[tail]), float(ordered[-1 - tail])


def confidence_interval(tallies: np.ndarray) -> tuple[float, float]:
    """The percentile bootstrap over sentences."""
    return _middle(ratio(_resampled_totals(tallies)))


def paired_test(first: np.ndarray, second: np.ndarray) -> Difference:
    """A two-sided randomisation test: if the systems were alike, each sentence could have gone either way."""
    totals = first.sum(axis=0), second.sum(axis=0)
    observed = float(ratio(totals[1]) - ratio(totals[0]))
    gains, counts = _kinds(second - first)
    swapped = np.random.default_rng(SEED).binomial(counts, 0.5, (SHUFFLES, len(counts))) @ gains
    by_chance = ratio(totals[1] - swapped) - ratio(totals[0] + swapped)
    as_large = int(np.count_nonzero(np.abs(by_chance) >= abs(observed) - 1e-12))
    p_value = (as_large + 1) / (SHUFFLES + 1)

    resampled = _resampled_totals(np.hstack([first, second]))
    interval = _middle(ratio(resampled[:, 2:]) - ratio(resampled[:, :2]))
    return Difference(observed, interval, p_value, p_value < round(1 - LEVEL, 9))


def calibration(confidence: np.ndarray, right: np.ndarray) -> Calibration | None:
    """Group the answers into bins of equal width by confidence. None if there are no answers."""
    if not len(confidence):
        return None
    places = np.clip(confidence * CALIBRATION_BINS, 0, CALIBRATION_BINS - 1).astype(np.intp)
    counts, expected, found = (np.bincount(places, weights) for weights in (None, confidence, right))
    sums = zip(counts.tolist(), expected.tolist(), found.tolist(), strict=True)
    bins = [Bin(count, sure / count, hits / count) for count, sure, hits in sums if count]
    return Calibration(float(np.abs(expected - found).sum() / len(confidence)), bins)
