"""A CRF worked out the slow and obvious way: every path is listed and scored, in float64.

It imports nothing from crftag.
"""

from collections import defaultdict
from functools import cache
from itertools import product

import numpy as np

START = -1  # stands for the label before the first, in a triple


def spans_of(names):
    """Each (start, end, type). An I or E that can't go on with a span opens one."""
    spans = []
    for t, name in enumerate(names):
        if name == "O":
            continue
        if t and name[0] in "IE" and names[t - 1][0] in "BI" and names[t - 1][2:] == name[2:]:
            spans[-1] = spans[-1][0], t + 1, name[2:]
        else:
            spans.append((t, t + 1, name[2:]))
    return spans


def roles_of(spans, length):
    roles = [None] * length
    for start, end, _ in spans:
        roles[start:end] = (
            ["first", *["inside"] * (end - start - 2), "last"] if end > start + 1 else ["single"]
        )
    return roles


def spelt(spans, length, scheme):
    """The one well-formed way to write these spans."""
    names, roles = ["O"] * length, roles_of(spans, length)
    for start, end, kind in spans:
        for t in range(start, end):
            touches = start > 0 and names[start - 1][2:] == kind
            letter = {
                "iob2": "B" if t == start else "I",
                "iob1": "B" if t == start and touches else "I",
                "io": "I",
                "bioes": {"first": "B", "inside": "I", "last": "E", "single": "S"}[roles[t]],
            }[scheme]
            names[t] = f"{letter}-{kind}"
    return names


def is_well_formed(names, scheme):
    return spelt(spans_of(names), len(names), scheme) == list(names)


@cache
def every_path(names, length, scheme, states):
    """The paths as indices into `names`, and as indices into `states`.

    With a scheme, only the well-formed ones. A state is a name with its role in the span, or with None.
    """
    labels, inner, numbers = [], [], {state: number for number, state in enumerate(states)}
    for path in product(range(len(names)), repeat=length):
        written = [names[label] for label in path]
        if scheme and not is_well_formed(written, scheme):
            continue
        roles = roles_of(spans_of(written), length) if any(role for _, role in states) else [None] * length
        labels.append(path)
        inner.append([numbers[state] for state in zip(written, roles, strict=True)])
    return np.array(labels), np.array(inner)


class Crf:
    """A token is a list of (attribute, value). All weights start at 0."""

    def __init__(self, names, scheme=None, states=None):
        self.names, self.scheme = tuple(names), scheme
        self.states = tuple(states or [(name, None) for name in names])
        size = len(self.states)
        self.node = defaultdict(lambda: np.zeros(size))  # by attribute: [state]
        self.edge = defaultdict(lambda: np.zeros((size, size)))  # by attribute: [previous, state]
        self.pair = np.zeros((size, size))
        self.triple = np.zeros((size + 1, size, size))

    def paths(self, sentence):
        labels, states = every_path(self.names, len(sentence), self.scheme, self.states)
        scores = np.zeros(len(states))
        for t, token in enumerate(sentence):
            for attribute, value in token:
                scores += value * self.node[attribute][states[:, t]]
                if t:
                    scores += value * self.edge[attribute][states[:, t - 1], states[:, t]]
            if t:
                scores += self.pair[states[:, t - 1], states[:, t]]
                scores += self.triple[states[:, t - 2] if t > 1 else START, states[:, t - 1], states[:, t]]
        return Paths(self.names, labels, scores)

    def loss(self, sentence, gold):
        """The negative log-likelihood of the known labels; -1 is unknown."""
        paths = self.paths(sentence)
        return paths.log_z - paths.given(gold).log_z


class Paths:
    def __init__(self, names, labels, scores):
        self.names, self.labels, self.scores = names, labels, scores
        self.log_z = np.logaddexp.reduce(scores)
        self.probabilities = np.exp(scores - self.log_z)

    def given(self, known):
        known = np.array(known)
        agree = ((self.labels == known) | (known < 0)).all(axis=1)
        return Paths(self.names, self.labels[agree], self.scores[agree])

    def find(self, path):
        """The number of a path, which must be a legal one."""
        (number,) = np.flatnonzero((self.labels == path).all(axis=1))
        return number

    def marginals(self):
        return np.array(
            [np.bincount(column, self.probabilities, len(self.names)) for column in self.labels.T]
        )

    def expected_right(self):
        """For each path, the sum of its labels' marginals."""
        return self.marginals()[np.arange(self.labels.shape[1]), self.labels].sum(axis=1)

    def span_probability(self, span):
        likely = np.flatnonzero(self.probabilities > 1e-12)
        return sum(
            self.probabilities[number]
            for number in likely
            if span in spans_of([self.names[label] for label in self.labels[number]])
        )
