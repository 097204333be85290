"""The peers' side of the benchmarks: python-crfsuite and seqeval, used as their tutorials use them.

Each command is one whole process, and prints one JSON object.
"""

import argparse
import json
import time
from pathlib import Path

import pycrfsuite
from corpora import CORPORA, Corpus, Sentence


def chunking_features(corpus: Corpus, sentence: Sentence) -> list[list[str]]:
    """The 19 attributes of CRF++'s chunking template, spelt out: faster than interpreting the file."""
    words = ["_B-2", "_B-1", *(row[corpus.word] for row in sentence), "_B+1", "_B+2"]
    tags = ["_B-2", "_B-1", *(row[corpus.pos] for row in sentence), "_B+1", "_B+2"]
    items = []
    for i in range(len(sentence)):
        w0, w1, w2, w3, w4 = words[i : i + 5]
        t0, t1, t2, t3, t4 = tags[i : i + 5]
        items.append([
            f"U00:{w0}", f"U01:{w1}", f"U02:{w2}", f"U03:{w3}", f"U04:{w4}",
            f"U05:{w1}/{w2}", f"U06:{w2}/{w3}",
            f"U10:{t0}", f"U11:{t1}", f"U12:{t2}", f"U13:{t3}", f"U14:{t4}",
            f"U15:{t0}/{t1}", f"U16:{t1}/{t2}", f"U17:{t2}/{t3}", f"U18:{t3}/{t4}",
            f"U20:{t0}/{t1}/{t2}", f"U21:{t1}/{t2}/{t3}", f"U22:{t2}/{t3}/{t4}",
        ])  # fmt: skip
    return items


def recipe_features(corpus: Corpus, sentence: Sentence) -> list[dict]:
    """The feature dicts that python-crfsuite users start from."""
    items = []
    for i, row in enumerate(sentence):
        word = row[corpus.word]
        item = {
            "bias": 1.0,
            "lower": word.lower(),
            "last3": word[-3:],
            "last2": word[-2:],
            "upper": word.isupper(),
            "title": word.istitle(),
            "digit": word.isdigit(),
        }
        if i > 0:
            word = sentence[i - 1][corpus.word]
            item["-1:lower"] = word.lower()
            item["-1:upper"] = word.isupper()
            item["-1:title"] = word.istitle()
        else:
            item["first"] = True
        if i + 1 < len(sentence):
            word = sentence[i + 1][corpus.word]
            item["+1:lower"] = word.lower()
            item["+1:upper"] = word.isupper()
            item["+1:title"] = word.istitle()
        else:
            item["last"] = True
        if corpus.pos is not None:
            for j in range(max(i - 1, 0), min(i + 2, len(sentence))):
                tag = sentence[j][corpus.pos]
                item[f"{j - i}:pos"] = tag
                item[f"{j - i}:pos2"] = tag[:2]
        items.append(item)
    return items


RECIPE = {"c1": 0.1, "c2": 0.1, "max_iterations": 100, "feature.possible_transitions": True}

# name: (features, CRFsuite's algorithm, its parameters)
SETUPS = {
    "lbfgs": (chunking_features, "lbfgs", {}),
    "perceptron": (chunking_features, "ap", {"max_iterations": 10}),
    "recipe": (recipe_features, "lbfgs", RECIPE),
}


def train(setup: str, corpus: Corpus, path: Path, model: str) -> dict:
    features, algorithm, parameters = SETUPS[setup]
    trainer = pycrfsuite.Trainer(algorithm, parameters, verbose=False)
    for sentence in corpus.read(path):
        trainer.append(features(corpus, sentence), corpus.labels(sentence))
    trainer.train(model)
    return {"objective": trainer.logparser.last_iteration["loss"], "bytes": Path(model).stat().st_size}


def open_tagger(model: str) -> pycrfsuite.Tagger:
    tagger = pycrfsuite.Tagger()
    tagger.open(model)
    return tagger


def score(setup: str, corpus: Corpus, path: Path, model: str) -> dict:
    """F1 for span labels, otherwise accuracy."""
    from seqeval.metrics import accuracy_score, f1_score

    features, tagger, sentences = SETUPS[setup][0], open_tagger(model), corpus.read(path)
    gold = [corpus.labels(sentence) for sentence in sentences]
    predicted = [tagger.tag(features(corpus, sentence)) for sentence in sentences]
    if not corpus.spans:
        return {"score": accuracy_score(gold, predicted)}
    return {"score": f1_score(without_bmes(gold), without_bmes(predicted))}


def without_bmes(sentences: list[list[str]]) -> list[list[str]]:
    """seqeval knows a span's middle as I, never as M."""
    return [["I" + label[1:] if label[:2] == "M-" else label for label in labels] for labels in sentences]


def tag(setup: str, corpus: Corpus, path: Path, model: str) -> dict:
    """Seconds for `Tagger.tag` alone and with features. Reading and loading are not timed."""
    features, tagger, sentences = SETUPS[setup][0], open_tagger(model), corpus.read(path)
    extracting = tagging = 0.0
    for sentence in sentences:
        start = time.perf_counter()
        items = features(corpus, sentence)
        ready = time.perf_counter()
        tagger.tag(items)
        tagging += time.perf_counter() - ready
        extracting += ready - start
    tokens = sum(map(len, sentences))
    return {"tokens": tokens, "ready": tagging, "with_features": tagging + extracting}


def seqeval_scores(corpus: Corpus, path: Path) -> dict:
    """Score a file whose last two columns are gold and predicted labels, overall and by type."""
    from seqeval.metrics import accuracy_score, classification_report

    sentences = corpus.read(path)
    gold = [[row[-2] for row in sentence] for sentence in sentences]
    predicted = [[row[-1] for row in sentence] for sentence in sentences]
    report = classification_report(gold, predicted, output_dict=True, zero_division=0)
    return {"accuracy": accuracy_score(gold, predicted), "f1": report["micro avg"]["f1-score"]}


def main() -> None:
    commands = {"train": train, "score": score, "tag": tag}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("command", choices=[*commands, "seqeval"])
    parser.add_argument("file", type=Path)
    parser.add_argument(
        "--corpus", choices=CORPORA, help="whose layout the file has (default: word ... label)"
    )
    parser.add_argument("--setup", choices=SETUPS, default="recipe")
    parser.add_argument("-m", "--model", default="model.crfsuite")
    args = parser.parse_args()
    corpus = CORPORA.get(args.corpus, Corpus())
    if args.command == "seqeval":
        print(json.dumps(seqeval_scores(corpus, args.file)))
    else:
        print(json.dumps(commands[args.command](args.setup, corpus, args.file, args.model)))


if __name__ == "__main__":
    main()
