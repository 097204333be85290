"""Reading a lexicon: Brown clusters, a table of word classes, or a gazetteer. Its content says which."""

import csv
import re
from collections.abc import Iterator, Sequence

from crftag import limits
from crftag.corpus import WORD, Batch
from crftag.errors import DataError
from crftag.features.lookup import Gazetteer, Lexicon, WordClasses
from crftag.files import FilePath, display_name
from crftag.formats.source import LONG_LINE, Source
from crftag.strings import character_starts

Row = list[str]

ENTRY_HEADINGS = {"word", "words", "token", "form", "term", "name", "names", "entity", "phrase", "text"}
CLASS_HEADINGS = {"class", "cluster", "type", "label", "tag", "pos", "category", "bits", "path"}
OTHER_HEADINGS = {"count", "frequency", "freq", "id"}
SAMPLE_ROWS = 5_000
TITLE_LINES = 5


def numbered_lines(path: FilePath) -> Iterator[tuple[int, str]]:
    """The lines of a UTF-8 file that aren't blank, with their numbers."""
    for chunk in filter(None, Source(path, "utf-8").chunks(len)):
        try:
            text = chunk.data.decode("utf-8-sig")
        except UnicodeDecodeError as error:
            problem = "not valid UTF-8\nSave the file as UTF-8 text; --encoding applies only to corpora."
            is_long = chunk.data.endswith(LONG_LINE)
            row = chunk.data.count(b"\n", 0, error.start)
            raise chunk.error(row, "the line is too long" if is_long else problem) from None
        for number, line in enumerate(text.split("\n"), chunk.first_line):
            if line and not line.isspace():
                yield number, line.rstrip("\r")


def _sample(rows: list) -> list:
    return rows[:: len(rows) // SAMPLE_ROWS + 1]


def _are_paths(cells: Sequence[str]) -> bool:
    """Nearly all, so that one bad row is reported and doesn't change what the file is taken for."""
    paths = [cell for cell in cells if cell and not cell.strip("01")]
    return 10 * len(paths) > 6 * len(cells) and max(map(len, paths)) > 1


def _are_labels(cells: list[str], others: list[str]) -> bool:
    """Whether words at one end of lines are classes or types, not the first or last words of names."""
    if _are_paths(cells) or all(map(str.isdigit, cells)):
        return True
    if all(cell == cell.upper() and not cell.isdigit() for cell in cells):
        return any(other != other.upper() for other in others) or not any(map(str.isupper, others))
    return all(map(str.islower, cells)) and 1 < len(set(cells)) <= len(cells) / 3


def _split_on_spaces(lines: list[str]) -> list[Row]:
    rows = [line.split() for line in _sample(lines[TITLE_LINES:] if len(lines) > 4 * TITLE_LINES else lines)]
    rows = [row for row in rows[_is_heading(rows[0]) :] if len(row) > 1 or not row[0].startswith("#")]
    if rows and min(map(len, rows)) > 1:
        firsts, lasts = [row[0] for row in rows], [row[-1] for row in rows]
        if _are_paths(firsts):
            return [line.split() for line in lines]
        if _are_labels(lasts, firsts):
            return [line.rsplit(maxsplit=1) for line in lines]
        if _are_labels(firsts, lasts):
            return [line.split(maxsplit=1) for line in lines]
    return [[line] for line in lines]


def _split(lines: list[str]) -> list[Row]:
    sample = _sample(lines)
    if any("\t" in line.strip() for line in sample):
        return [line.split("\t") for line in lines]
    for separator in ",;|":
        if 3 * sum(separator in line for line in sample) >= 2 * len(sample):
            return [next(csv.reader([line], delimiter=separator, skipinitialspace=True)) for line in lines]
    return _split_on_spaces(lines)


def _is_heading(row: Row) -> bool:
    cells = {cell.lower() for cell in row}
    if len(row) == 1:
        return cells <= ENTRY_HEADINGS
    return all(cells & kind for kind in (ENTRY_HEADINGS, CLASS_HEADINGS | OTHER_HEADINGS))


def _roles(rows: list[Row], heading: Row) -> tuple[int, int | None]:
    """The column of the words or names, and that of their classes or types."""
    sample = _sample(rows)
    width = sorted(map(len, sample))[len(sample) * 3 // 4]
    columns = [[row[place] for row in sample if place < len(row)] for place in range(width)]
    if len(heading) > 1:
        named = [[cell.lower() in kind for cell in heading] for kind in (ENTRY_HEADINGS, CLASS_HEADINGS)]
        return named[0].index(True), named[1].index(True) if any(named[1]) else None
    if width == 1:
        return 0, 1 if any(len(row) > 1 for row in sample) else None
    if _are_paths(columns[0]):
        return 1, 0
    is_index = width > 2 and all(map(str.isdigit, columns[0])) and len(set(columns[0])) == len(columns[0])
    first, second = int(is_index), is_index + 1
    left, right = len(set(columns[first])), len(set(columns[second]))
    is_reversed = left < right and not all(map(str.isdigit, columns[second]))
    if is_reversed or (left == right and _are_labels(columns[first], columns[second])):
        return second, first
    return first, second


def _read_rows(path: FilePath) -> tuple[list[int], list[Row], Row]:
    """The line numbers and cells of the entries, and the heading if there is one."""
    found = [(n, line) for n, line in numbered_lines(path) if not line.startswith("# ") or line[2:].isdigit()]
    for number, line in found:
        if len(line) > limits.TOKEN_BYTES or "\0" in line or "\r" in line:
            raise DataError(
                f"{display_name(path)}:{number}: no word or name\nA lexicon is text, an entry a line."
            )
    if found and re.search(r"(\s-?\d*\.\d+(e[-+]?\d+)?){5}", found[-1][1][:1000]):
        raise DataError(f"{display_name(path)}: holds word vectors\nGive it with --vectors.")
    numbers, rows = [], []
    for (number, _), cells in zip(found, _split([line for _, line in found]) if found else [], strict=True):
        row = [cell.strip() for cell in cells]
        while row and not row[-1]:
            row.pop()
        if row:
            numbers.append(number)
            rows.append(row)
    heading = next((place for place, row in enumerate(rows[:TITLE_LINES]) if _is_heading(row)), None)
    if (
        heading is not None
        and all(len(row) == 1 for row in rows[:heading])
        and (len(rows[heading]) > 1 or not heading)
    ):
        return numbers[heading + 1 :], rows[heading + 1 :], rows[heading]
    title = next((place for place, row in enumerate(rows[:TITLE_LINES]) if len(row) > 1), 0)
    title *= all(len(row) > 1 for row in _sample(rows[title:]))
    return numbers[title:], rows[title:], []


def _is_by_character(batch: Batch) -> bool:
    words = batch.columns[WORD].take(slice(SAMPLE_ROWS))
    return len(character_starts(words.joined())) - 1 < 1.1 * words.size


def read_lexicon(path: FilePath, batch: Batch) -> Lexicon:
    """`batch` is the corpus: where its tokens are characters, even a word is a name of several tokens."""
    name, (numbers, rows, heading) = display_name(path), _read_rows(path)
    if not rows:
        raise DataError(f"{name}: holds no words or names")
    entry, label = _roles(rows, heading)
    entries, labels = (
        [row[place] if place is not None and place < len(row) else "" for row in rows]
        for place in (entry, label)
    )
    are_paths = _are_paths(_sample(labels))
    for number, word, kind in zip(numbers, entries, labels, strict=True):
        if not word or (are_paths and (not kind or kind.strip("01"))):
            expected = "a path of 0s and 1s, and a word" if are_paths else "a word or name beside its class"
            raise DataError(f"{name}:{number}: expected {expected}\nMend the line or remove it.")
    has_names = 100 * sum(" " in word for word in entries) > len(entries) or _is_by_character(batch)
    if are_paths or (all(labels) and not has_names):
        return WordClasses.of(entries, labels, are_paths)
    return Gazetteer.of(entries, labels)
