"""A look at the start of a file as columns: its separator, its header, and what each column is like."""

import re
from collections import Counter
from collections.abc import Callable, Container
from functools import cached_property
from itertools import groupby, pairwise

import numpy as np

from crftag.formats.layout import SEPARATOR_NAMES, Dialect, unnamed
from crftag.formats.source import Chunk
from crftag.formats.table import Table, sentence_offsets
from crftag.formats.tags import LABEL_NAMES, SENTENCE_NAME, WORD_NAMES, as_name, is_tag

FILLERS = {"", "_", "-", "--"}
PREAMBLE_ROWS = 8


class Column:
    def __init__(self, values: list[str], unknown_label: str | None = None) -> None:
        self.values = values
        self.counts = Counter(values)
        self.has_unknowns = unknown_label in self.counts
        for filler in {*FILLERS, unknown_label or ""}:
            del self.counts[filler]
        self.variety = len(self.counts)

    def share(self, test: Callable[[str], object], among: Callable[[str], object] = bool) -> float:
        """Of the cells that pass `among`, judged by the commonest values."""
        counts = [(value, count) for value, count in self.counts.most_common(200) if among(value)]
        return sum(count for value, count in counts if test(value)) / max(
            sum(count for _, count in counts), 1
        )

    def holds(self, labels: Container[str]) -> float:
        return self.share(labels.__contains__, _has_letter) or self.share(labels.__contains__)

    @cached_property
    def has_tags(self) -> bool:
        """Whether the values are of a well-known tag set."""
        return self.share(is_tag, _has_letter) > 0.7

    @cached_property
    def has_capitals(self) -> bool:
        return self.share(str.isupper, _has_letter) > 0.9

    @cached_property
    def has_numbers(self) -> bool:
        return self.share(re.compile(r"-?\d+([.,]\d+)?(e-?\d+)?").fullmatch) == 1

    @cached_property
    def has_fractions(self) -> bool:
        return self.has_numbers and self.share(lambda value: value.lstrip("-").isdigit()) < 0.5

    @cached_property
    def is_index(self) -> bool:
        """Whether the values count up, starting again at 0 or 1."""
        if not all(value.isdecimal() and len(value) < 19 for value in self.counts) or not self.counts:
            return False
        steps = list(pairwise(int(value) for value in self.values if value in self.counts))
        rises = sum(after == before + 1 for before, after in steps)
        restarts = sum(after <= 1 and after <= before for before, after in steps)
        repeats = sum(after == before for before, after in steps)
        return rises > repeats and rises + restarts >= 0.95 * (len(self.values) - 1)

    @cached_property
    def is_sentence_id(self) -> bool:
        """Whether numbered values come in runs, and none comes back. An empty cell goes on with the run."""
        runs = sum(1 for _ in groupby(value for value in self.values if value in self.counts))
        numbered = self.share(re.compile(r"\d").search) == 1 and self.values[0] != ""
        return numbered and runs == self.variety and 1.5 * runs <= len(self.values)


def _has_letter(text: str) -> bool:
    return text.lower() != text.upper() or text.isalpha()


class Survey:
    """The sample, split by one separator. `fit` is the share of its rows that have the usual width."""

    def __init__(self, sample: Chunk, separator: str, unknown_label: str | None = None) -> None:
        self.separator, self.unknown_label = separator, unknown_label
        self.table = table = Table(sample, separator, _has_quoting(sample.data, separator))
        filled = table.widths > 0
        filled[table.starting(b"-DOCSTART-")] = False
        plain = filled & (table.initials != ord("#"))
        self.filled, self.plain = np.flatnonzero(filled), np.flatnonzero(plain if plain.any() else filled)
        self.width, self.fit, self.heading_row = 1, 0.0, self._named_header()
        body = self.plain[self.plain > (-1 if self.heading_row is None else self.heading_row)]
        if self.heading_row is not None:
            self.width, self.fit = int(table.widths[self.heading_row]), 1.0
        if len(body):
            if self.heading_row is None:
                self.width = self._usual_width(body)
            self.fit = float(table.fits(body, self.width).mean())
        self.rows = body[table.fits(body, self.width)]

    def _usual_width(self, rows: np.ndarray) -> int:
        """The commonest, or the widest if all rows have that many cells, empty ones included."""
        widths = self.table.widths[rows]
        if self.table.fits(rows, widths.max()).all():
            return int(widths.max())
        counts = np.bincount(widths)
        return int(np.flatnonzero(counts == counts.max())[-1])

    def cells(self, row: int) -> list[str]:
        rows = np.array([row])
        return [self.table.column(rows, at).text(0) for at in range(min(self.table.widths[row], 100))]

    def _named_header(self) -> int | None:
        """The first row that names a column of words and has no label in it."""
        for row in self.filled[:PREAMBLE_ROWS].tolist():
            line = self.table.lines.text(row).lower()
            if any(name in line for name in WORD_NAMES) and self.table.widths[row] < 100:
                cells = self.cells(row)
                names = [*map(as_name, cells)]
                others = [name for name in names if name in LABEL_NAMES or re.fullmatch(SENTENCE_NAME, name)]
                is_alone = row == 0 and cells in (["word"], ["token"])
                tags = [cell for cell in cells if is_tag(cell) and as_name(cell) not in (*LABEL_NAMES, "x")]
                as_wide = self.table.fits(self.plain[self.plain > row][:20], len(cells))
                if {*names} & {*WORD_NAMES} and (others or is_alone) and not tags and "=" not in cells:
                    if not len(as_wide) or as_wide.mean() > 0.5:
                        return row
        return None

    @cached_property
    def _columns_and_header(self) -> tuple[list[Column], int | None]:
        """A first row is also a header if it has plain words over every column of tags or numbers."""
        values = [self.table.column(self.rows, position).tolist() for position in range(self.width)]
        columns = [Column(column, self.unknown_label) for column in values]
        if self.heading_row is not None or len(self.rows) < 4:
            return columns, self.heading_row
        body = [Column(column[1:], self.unknown_label) for column in values]
        formal = [
            (column[0], rest)
            for column, rest in zip(values, body, strict=True)
            if (rest.has_tags and rest.share(str.islower) < 0.1) or rest.has_numbers
        ]
        odd = [re.fullmatch(r"[^\W\d][\w #.]{2,}", top) and top not in rest.counts for top, rest in formal]
        if formal and all(odd) and not any(is_tag(top) or top.isupper() for top, _ in formal):
            return body, int(self.rows[0])
        return columns, None

    @property
    def columns(self) -> list[Column]:
        return self._columns_and_header[0]

    @property
    def header_row(self) -> int | None:
        return self._columns_and_header[1]

    @cached_property
    def names(self) -> list[str]:
        """Each column's heading, where it has one of its own."""
        headings = [] if self.header_row is None else [*map(as_name, self.cells(self.header_row))]
        names = [unnamed(position) for position in range(self.width)]
        for position, name in enumerate(headings):
            if name and name not in names:
                names[position] = name
        return names

    @cached_property
    def blocks(self) -> int:
        """How many runs of rows the blank lines make."""
        return len(sentence_offsets(self.rows[self.rows != self.header_row], self.table.blank_rows())) - 1

    def _preamble(self) -> int:
        """Without a header, a title is a first line of words that is plainly no row."""
        if self.header_row is not None:
            return self.header_row + 1
        above = self.plain[self.plain < self.rows[0]].tolist() if len(self.rows) else []
        for row in above:
            words = self.table.lines.text(row).split()
            stands_apart = self.table.widths[above[-1] + 1] == 0 or self.separator != " "
            is_title = len(words) > 1 and (stands_apart or len(words) > self.width + 1)
            if not is_title or is_tag(words[-1]) or (self.table.widths[row] > 1 and self.separator != " "):
                return 0
        return above[-1] + 1 if 0 < len(above) <= PREAMBLE_ROWS else 0

    def dialect(self, word: int, used: Container[int]) -> Dialect:
        """How to read the file, given the word's position and those of the other columns in use."""
        spare = [at for at in range(self.width) if at != word and at not in used]
        named = [at for at in spare if re.fullmatch(SENTENCE_NAME, self.names[at])]
        index = next((at for at in reversed(spare) if at < word and self.columns[at].is_index), None)
        ids = [at for at in spare if at < word and self.columns[at].is_sentence_id]
        most_ids = max((self.columns[at].variety for at in ids), default=0)
        if not named and most_ids < self.blocks < len(self.columns[word].values):
            ids = []  # they number documents
        ids = sorted({*named, *ids})
        return Dialect(
            self.separator,
            self.table.quoting,
            self._preamble(),
            b"" if self.header_row is None else self.table.lines.text(self.header_row).encode(),
            self._hashes_are_comments(word),
            tuple(ids),
            index,
            index is not None
            and not ids
            and self.blocks == 1
            and self.columns[index].counts.most_common(1)[0][1] > 1,
        )

    def _hashes_are_comments(self, word: int) -> bool:
        """Where no token starts with one, or where such lines open the sentences and hold no label."""
        if word and (self.columns[0].has_numbers or self.columns[0].is_sentence_id):
            return True
        rows = self.table.starting(b"# ")
        rows = rows[self.table.widths[rows] == self.width]
        if self.width == 1 or self.separator != " " or len(rows) < max(2, self.blocks // 2):
            return False
        lasts = self.table.column(rows, self.width - 1).tolist()
        return not any(last in self.columns[-1].counts or is_tag(last) for last in lasts)


def _has_quoting(data: bytes, separator: str) -> bool:
    """CSV has. Between tabs, quotes are text, unless they only ever stand as a spreadsheet puts them."""
    if separator in " \t" and (separator == " " or b'"' not in data):
        return False
    cells = re.findall(rb'(?:^|(?<=[\t\n]))[^\t\n"]*"[^\t\r\n]*', data.removeprefix(b"\xef\xbb\xbf"))
    is_quoted = all(re.fullmatch(rb'"([^"]|"")*"', cell) for cell in cells)
    is_telling = len(cells) >= data.count(b"\n") // 2 or any(re.search(rb'.""|[,;]', cell) for cell in cells)
    return separator != "\t" or (is_quoted and is_telling)


def best_survey(sample: Chunk, width: int = 0, unknown_label: str | None = None) -> Survey:
    """The split that gives most rows one width (`width`, if that is known). Tabs win a tie."""
    present = [each for each in SEPARATOR_NAMES if each == "\t" or each.encode() in sample.data]
    surveys: list[Survey] = []

    def merit(survey: Survey) -> tuple[bool, float]:
        splits = survey.width == width if width else survey.width > 1
        return splits and survey.fit > 0.5, survey.fit + (survey.heading_row is not None)

    for separator in sorted(present, key=lambda each: (each != "\t", each == " ")):
        surveys.append(Survey(sample, separator, unknown_label))
        if merit(surveys[-1]) >= (True, 1):
            break
    best = max(surveys, key=merit)
    return best if merit(best)[0] else max(surveys, key=lambda survey: (survey.width > 1) * survey.fit > 0.5)
