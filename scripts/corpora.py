"""The benchmark corpora: where they are, and a plain reader that shares no code with crftag."""

import os
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
DATA = Path(os.environ.get("CRFTAG_DATA") or ROOT).resolve()
CHUNKING_TEMPLATE = "reference/crfpp/chunking.template"
RAW_TEXT = "corpora/raw-en.txt.gz"

Sentence = list[list[str]]  # a row of cells for each token


class MissingData(Exception):
    pass


def data_file(name: str) -> Path:
    if not (DATA / name).exists():
        raise MissingData(f"no {DATA / name}; run `make data`, or point CRFTAG_DATA at a folder that has it")
    return DATA / name


@dataclass(frozen=True)
class Corpus:
    folder: str = ""
    suffix: str = ""
    word: int = 0  # word, label and pos are column numbers
    label: int = -1
    pos: int | None = None
    spans: bool = True
    comments: bool = False
    has_dev: bool = True
    encoding: str = "utf-8"
    options: tuple[str, ...] = ()  # what crftag is told about the files
    lexicon: str | None = None

    def path(self, split: str) -> Path:
        return data_file(f"corpora/{self.folder}/{split}.{self.suffix}")

    def read(self, path: Path) -> list[Sentence]:
        sentences: list[Sentence] = [[]]
        with open(path, encoding=self.encoding) as lines:
            for line in lines:
                if not line.strip(" \t\n\ufeff"):
                    sentences.append([])
                elif not (self.comments and line.startswith("#")):
                    row = line.rstrip("\n").split("\t" if "\t" in line else " ")
                    if self.suffix != "conllu" or row[0].isdigit():  # no ranges or empty nodes
                        sentences[-1].append(row)
        return [sentence for sentence in sentences if sentence]

    def words(self, sentence: Sentence) -> list[str]:
        return [row[self.word] for row in sentence]

    def labels(self, sentence: Sentence) -> list[str]:
        return [row[self.label] for row in sentence]


def treebank(folder: str, label: int = 3, **rest) -> Corpus:
    return Corpus(folder, "conllu", word=1, label=label, spans=False, comments=True, **rest)


CORPORA = {
    "ud-ewt": treebank("ud-ewt", lexicon="en.paths.gz"),
    "ud-ewt-xpos": treebank("ud-ewt", label=4, options=("--label", "xpos")),
    "ud-tr-imst": treebank("ud-tr-imst"),
    "ud-vi-vtb": treebank("ud-vi-vtb"),
    "conll2000": Corpus("conll2000", "txt", pos=1, has_dev=False, options=("--columns", "word,pos,label")),
    "conll2002-es": Corpus(
        "conll2002-es", "txt", encoding="latin-1", options=("--encoding", "latin-1"), lexicon="es.paths.gz"
    ),
    "uner-ewt": Corpus("uner-ewt", "iob2", word=1, label=2, comments=True, lexicon="en.paths.gz"),
    "wnut17": Corpus("wnut17", "conll", lexicon="en.paths.gz"),
    "bc5cdr": Corpus("bc5cdr", "tsv"),
    "zh-resume": Corpus("zh-resume", "bmes"),
    "mit-restaurant": Corpus("mit-restaurant", "bio", word=1, label=0, has_dev=False),
}
