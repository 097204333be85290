"""Write copies of a corpus to stdout. Each spells its words of over 8 characters differently, so that the
vocabulary keeps growing as it does in real text."""

import argparse
import gzip
import re
import string
import sys

from corpora import RAW_TEXT, data_file

# Each pattern matches up to the fourth character of a long word, where a copy's mark goes.
IN_TEXT = rb"\b[A-Za-z]{4}(?=[A-Za-z]{5})"
IN_FIRST_COLUMN = rb"(?m)^[!-~]{4}(?=[!-~]{5})"
IN_CONLLU_FORM = rb"(?m)^\d+\t[!-~]{4}(?=[!-~]{5})"


def sentence_texts(conllu: bytes) -> bytes:
    return b"".join(re.findall(rb"(?m)^# text = (.*\n)", conllu))


SOURCES = {
    # name: (file, what makes the text of its bytes, pattern)
    "columns": ("corpora/conll2000/train.txt", bytes, IN_FIRST_COLUMN),
    "raw": (RAW_TEXT, gzip.decompress, IN_TEXT),
    "conllu": ("corpora/ud-ewt/train.conllu", bytes, IN_CONLLU_FORM),
    "conllu-text": ("corpora/ud-ewt/train.conllu", sentence_texts, IN_TEXT),
}


def mark(number: int) -> bytes:
    """Nothing for the first copy, then a, b, ... z, aa, ab, ..."""
    if number == 0:
        return b""
    rest, letter = divmod(number - 1, 26)
    return mark(rest) + string.ascii_lowercase[letter].encode()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", choices=SOURCES)
    parser.add_argument("copies", type=int)
    args = parser.parse_args()
    name, extract, pattern = SOURCES[args.source]
    text = extract(data_file(name).read_bytes())
    cuts = [match.end() for match in re.finditer(pattern, text)]
    pieces = [text[start:end] for start, end in zip([0, *cuts], [*cuts, len(text)], strict=True)]
    for number in range(args.copies):
        sys.stdout.buffer.write(mark(number).join(pieces))


if __name__ == "__main__":
    main()
