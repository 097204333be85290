"""Lexicons as a model holds them: word classes and gazetteers.

They keep a hash of each entry, not its spelling, which takes four bytes or so and needs no index on loading.
About one look-up in a million finds an entry that isn't there.
"""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from crftag.characters import normalized
from crftag.kernels.hashing import hash_strings
from crftag.kernels.tokenizing import MIXER
from crftag.stored import by_byte, from_bytes
from crftag.strings import Strings, ranges
from crftag.tokenizer.pieces import cut_into_pieces, letter_table

MISSING = -1
SPARE_BITS = 20
UNTYPED = "name"
BEGINNING = 0  # in a gazetteer: no name, but the start of one


def _hashes(strings: Strings) -> np.ndarray:
    hashes = np.empty((2, strings.size), np.int64)
    hash_strings(*strings, letter_table(), hashes)
    return hashes


def _keys(hashes: np.ndarray, bits: int) -> np.ndarray:
    return hashes >> 64 - bits & (1 << bits) - 1


class HashTable(NamedTuple):
    """From hashes to indices into `names`."""

    bits: int
    keys: np.ndarray  # int64 [N], rising: the top `bits` of each hash
    values: np.ndarray  # int64 [N]
    names: list[str]

    @staticmethod
    def of(hashes: np.ndarray, values: np.ndarray, names: list[str]) -> "HashTable":
        """Of equal hashes, the first counts."""
        bits = len(np.unique(hashes)).bit_length() + SPARE_BITS
        keys, first = np.unique(_keys(hashes, bits), return_index=True)
        return HashTable(bits, keys, values[first], names)

    def find(self, hashes: np.ndarray) -> np.ndarray:
        keys = _keys(hashes, self.bits)
        places = np.searchsorted(self.keys[:-1], keys)
        return np.where(self.keys[places] == keys, self.values[places], MISSING)

    def state(self) -> dict:
        steps, values = by_byte(np.diff(self.keys, prepend=0)), by_byte(self.values)
        return {"bits": self.bits, "steps": steps, "values": values, "names": self.names}

    @staticmethod
    def from_state(state: dict[str, Any]) -> "HashTable":
        bits, names, values = state["bits"], state["names"], from_bytes(state["values"])
        if type(bits) is not int or not isinstance(names, list) or {*map(type, names)} != {str}:
            raise TypeError("a lexicon has a number of bits and a list of names")
        if not 0 < bits < 64 or values.max() >= len(names):
            raise ValueError("a lexicon's entries don't fit it")
        return HashTable(bits, np.cumsum(from_bytes(state["steps"], len(values))), values, names)


def _numbered(names: Iterable[str]) -> tuple[np.ndarray, list[str]]:
    numbers: dict[str, int] = {}
    return np.array([numbers.setdefault(name, len(numbers)) for name in names], np.int64), list(numbers)


def _merged(keys: Iterable, labels: Iterable[str]) -> dict[Any, str]:
    """Each key's labels as one: NOUN|VERB."""
    found: dict[Any, set[str]] = {}
    for key, label in zip(keys, labels, strict=True):
        found.setdefault(key, set()).add(label)
    return {key: "|".join(sorted(labels)) for key, labels in found.items()}


class WordClasses(NamedTuple):
    """A class for each word. A word that is listed only in another case has the class that it has there."""

    table: HashTable
    are_paths: bool  # classes are paths in a tree, so their prefixes are coarser classes

    @staticmethod
    def of(words: Sequence[str], classes: Sequence[str], are_paths: bool) -> "WordClasses":
        """A word that is listed twice keeps its first path, or has all its classes."""
        if not are_paths:
            words, classes = zip(*_merged(words, classes).items(), strict=True)
        (exact, caseless), (values, names) = _hashes(normalized(Strings.of(words))), _numbered(classes)
        lower_first = np.argsort(~np.fromiter(map(str.islower, words), bool, len(words)), kind="stable")
        caseless_table = HashTable.of(caseless[lower_first], values[lower_first], names)
        _, first = np.unique(exact, return_index=True)
        exceptions = first[caseless_table.find(caseless[first]) != values[first]]
        hashes = np.concatenate([exact[exceptions], caseless[lower_first]])
        return WordClasses(HashTable.of(hashes, values[np.append(exceptions, lower_first)], names), are_paths)

    def classes(self, words: Strings) -> Strings:
        """Of words in NFC; empty for those that have none."""
        exact, caseless = map(self.table.find, _hashes(words))
        return Strings.of([*self.table.names, ""]).take(np.where(exact == MISSING, caseless, exact))

    def annotate(self, words: Strings, offsets: np.ndarray) -> Strings:
        distinct, ids = words.distinct()
        return self.classes(distinct).take(ids)

    def templates(self, name: str) -> str:
        if not self.are_paths:
            return f"{name}[-2..2]\n{name}[-1..0] & {name}[0..1]\n{name} & word.shape\n"
        return PATH_TEMPLATES.replace("@", name)

    def describe(self) -> str:
        return f"{len(self.table.names):,} word classes" + " in a tree" * self.are_paths

    def state(self) -> dict:
        return {"kind": "paths" if self.are_paths else "classes", **self.table.state()}


PATH_TEMPLATES = """\
@[-1..1].prefix(4)
@[-1..1].prefix(6)
@[-1..1].prefix(10)
@[-2..2]
"""


def _extended(hashes: np.ndarray, piece_hashes: np.ndarray) -> np.ndarray:
    return (hashes >> 32 ^ hashes) * MIXER + piece_hashes


def _piece_hashes(strings: Strings) -> tuple[np.ndarray, np.ndarray]:
    pieces, offsets = cut_into_pieces(strings)
    return _hashes(Strings(strings.buffer, pieces.starts, pieces.ends))[1], offsets


class Gazetteer(NamedTuple):
    """Names, each with its types. They match by pieces, so in any case and however they were tokenised."""

    table: HashTable

    @staticmethod
    def of(names: Sequence[str], types: Sequence[str]) -> "Gazetteer":
        pieces, offsets = _piece_hashes(normalized(Strings.of(names)))
        running = pieces.copy()  # the hash of a name up to each of its pieces
        at, ends = offsets[:-1] + 1, offsets[1:]
        while len(at := at[(going := at < ends)]):
            running[at] = _extended(running[at - 1], pieces[at])
            at, ends = at + 1, ends[going]
        whole = _merged(running[offsets[1:] - 1].tolist(), [kind or UNTYPED for kind in types])
        values, type_names = _numbered(whole.values())
        hashes = np.concatenate([np.array(list(whole), np.int64), running[:-1]])
        values = np.concatenate([values + 1, np.full(len(running) - 1, BEGINNING)])
        return Gazetteer(HashTable.of(hashes, values, ["", *type_names]))

    def annotate(self, words: Strings, offsets: np.ndarray) -> Strings:
        """For each word in NFC, its place (B, I, E or S) in the longest name that covers it, and the type."""
        pieces, firsts = _piece_hashes(words)
        owners = np.repeat(np.arange(words.size), np.diff(firsts))
        ends_word = np.append(owners[1:] != owners[:-1], True)
        limits = np.repeat(firsts[offsets[1:]], np.diff(offsets))
        tags = np.zeros(words.size, np.int64)
        starts = np.flatnonzero(np.diff(firsts))
        at = firsts[starts]
        hashes = pieces[at]
        while len(at):
            found = self.table.find(hashes)
            whole = np.flatnonzero((found > BEGINNING) & ends_word[at])
            first, last, kind = starts[whole], owners[at[whole]], found[whole]
            covered = ranges(first, last + 1)
            match = np.repeat(np.arange(len(whole)), last + 1 - first)
            _, leftmost = np.unique(covered, return_index=True)
            covered, match = covered[leftmost], match[leftmost]
            tags[covered] = 4 * kind[match] + 2 * (covered == first[match]) + (covered == last[match])
            going = (found != MISSING) & (at + 1 < limits[starts])
            starts, at = starts[going], at[going] + 1
            hashes = _extended(hashes[going], pieces[at])
        return Strings.of([kind and f"{place}-{kind}" for kind in self.table.names for place in "IEBS"]).take(
            tags
        )

    def templates(self, name: str) -> str:
        return f"{name}[-1..1]\n{name} & word.shape\n"

    def describe(self) -> str:
        names, types = np.count_nonzero(self.table.values), len(self.table.names) - 1
        return f"{names:,} names" + f" of {types:,} types" * (types > 1)

    def state(self) -> dict:
        return {"kind": "gazetteer", **self.table.state()}


Lexicon = WordClasses | Gazetteer


def lexicon_from_state(state: dict[str, Any]) -> Lexicon:
    table = HashTable.from_state(state)
    if state["kind"] == "gazetteer":
        return Gazetteer(table)
    return WordClasses(table, {"paths": True, "classes": False}[state["kind"]])
