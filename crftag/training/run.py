"""One training run, from files or a batch to the bytes of a model."""

import time
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any, NamedTuple

import numpy as np

from crftag import __version__
from crftag.corpus import Batch
from crftag.errors import DataError
from crftag.features.extractor import Features
from crftag.files import FilePath
from crftag.formats.layout import Layout
from crftag.formats.options import Reading
from crftag.formats.reader import Corpus, label_ids, read_corpus
from crftag.graph import States
from crftag.labels import LabelSet
from crftag.model import Model, load
from crftag.tokenizer import Tokenizer
from crftag.training.featureset import has_template_file, inherited_features, is_exact, new_features
from crftag.training.heldout import HeldOut
from crftag.training.methods import Epoch, Epochs, Task, lbfgs_epochs, online_epochs
from crftag.training.monitor import Monitor
from crftag.training.options import Options
from crftag.training.problem import Problem
from crftag.training.saving import Draft, Shell
from crftag.weights import Weights

MANY_LABELS, FLOOR = 100, 1e-6
STEP = 1 / 32
HELD_SHARE, MOST_HELD_TOKENS, LEAST_HELD_SENTENCES = 0.1, 20_000, 20


class Start(NamedTuple):
    """What training on a corpus starts from. It also tells the reader of a dev file what to expect."""

    features: Features
    states: States
    gold: np.ndarray
    initial: Weights | None
    layout: Layout | None
    tokenizer: Tokenizer = Tokenizer.plain()

    @property
    def columns(self) -> list[str]:
        return self.features.columns

    @property
    def labels(self) -> list[str]:
        return self.states.labels.names


def train_files(
    paths: Sequence[FilePath] | Corpus,
    dev: FilePath | Batch | None,
    reading: Reading,
    options: Options,
    monitor: Monitor,
) -> tuple[bytes, Batch | None]:
    """The model's bytes, and the dev file as it was read. Either input may be in memory already."""
    options = with_base(options.checked())
    base: Model | None = options.init
    like = base if base and not (reading.columns or reading.label) else None
    keep = None if base or has_template_file(options) else lambda layout: layout.feature_columns
    source: AbstractContextManager[tuple[Corpus, Callable[..., Problem]]]
    if options.scheduler:
        from crftag.training.sharded import read_on_cluster

        source = read_on_cluster(paths, reading, like, options, monitor.note)
    else:
        corpus = paths if isinstance(paths, Corpus) else read_corpus(paths, reading, monitor.note, like, keep)
        source = nullcontext((corpus, Problem))
    with source as (corpus, pose):
        start = prepare(corpus, options, monitor)
        if not isinstance(dev, Batch):
            dev = read_corpus([dev], reading, monitor.note, like=start).batch if dev else None
        return learn(corpus, start, dev, options, monitor, pose), dev


def train_corpus(corpus: Corpus, dev: Batch | None, options: Options, monitor: Monitor) -> bytes:
    options = with_base(options.checked())
    return learn(corpus, prepare(corpus, options, monitor), dev, options, monitor)


def with_base(options: Options) -> Options:
    """The options, with the model that --init names loaded."""
    return options if isinstance(options.init, Model | None) else options._replace(init=load(options.init))


def prepare(corpus: Corpus, options: Options, monitor: Monitor) -> Start:
    batch, base = corpus.batch, options.init
    if batch.labels is None or not batch.labels.lengths.any():
        raise DataError("the corpus has no labelled token")
    if base:
        features = inherited_features(base.features, options)
    else:
        features = new_features(options, batch, corpus.layout, monitor.note)
    keeps_labels = options.plain or is_exact(options, batch)
    refine: Any = False if keeps_labels else "mask" if has_template_file(options) else True
    labels, gold, repaired = LabelSet.learn(
        *label_ids(batch.labels), batch.offsets, refine, base.states.labels if base else None
    )
    if repaired:
        monitor.note(f"mended {repaired:,} labels of ill-formed spans")
    order = options.order if options.order is not None else base.states.order if base else 1
    states, initial = States(labels, order, features.templates.has_edges), None
    if base:
        previous, label = np.divmod(base.weights.columns, base.states.width)
        initial = base.weights._replace(columns=previous * states.width + label)
        initial = initial.take(initial.columns < states.score_width)
    return Start(features, states, gold, initial, corpus.layout)


def _held_sentences(batch: Batch) -> np.ndarray:
    """A few stretches of the corpus. Scattered sentences would share too many names with the rest."""
    count = int(batch.sentence_count * min(HELD_SHARE, MOST_HELD_TOKENS / batch.token_count))
    if count < LEAST_HELD_SENTENCES:
        return np.empty(0, np.int64)
    return ((np.arange(1, 5) * batch.sentence_count // 4)[:, None] - np.arange(count // 4, 0, -1)).ravel()


def _in_background(work: Callable[[], Any]) -> Callable[[], Any]:
    from concurrent.futures import ThreadPoolExecutor

    pool = ThreadPoolExecutor(1)
    future = pool.submit(work)
    pool.shutdown(wait=False)
    return future.result


def learn(
    corpus: Corpus,
    start: Start,
    dev: Batch | None,
    options: Options,
    monitor: Monitor,
    pose: Callable[..., Problem] = Problem,
) -> bytes:
    batch, features, states, base = corpus.batch, start.features, start.states, options.init
    exact, began = is_exact(options, batch), time.perf_counter()
    tokenizer = (lambda: base.tokenizer) if base else _in_background(lambda: Tokenizer.learn(batch))
    problem = pose(batch, start.gold, features, states)
    vocabulary = problem.vocabulary
    if base and vocabulary is not None:
        vocabulary = np.union1d(vocabulary, base.vocabulary)
    floor = FLOOR if len(states.labels) > MANY_LABELS and not exact else 0.0
    monitor.note(
        f"{problem.sentence_count:,} sentences, {problem.token_count:,} tokens, {len(start.labels):,} labels, "
        f"{np.count_nonzero(problem.counts):,} attributes"
        + "; unlikely labels are pruned from the lattice"
        * bool(floor)
    )
    history: list[dict[str, Any]] = []
    info = {
        "crftag": __version__,
        "options": options.record(),
        "exact": exact,
        "corpus": {
            "sentences": problem.sentence_count,
            "tokens": problem.token_count,
            "sha256": corpus.checksum,
        },
        "history": history,
    }
    judge = HeldOut(dev, features, states.labels) if dev else None
    task = Task(problem, options, start.initial, floor, monitor)
    if options.algorithm == "lbfgs":
        epochs: Epochs = lbfgs_epochs(task)
    else:
        held = _held_sentences(batch)[: 0 if dev else None]
        epochs = online_epochs(
            task, held, HeldOut(batch.take(held), features, states.labels) if len(held) else None
        )

    def pack(epoch: Epoch | None) -> bytes:
        shell = Shell(features, states, start.layout, tokenizer(), vocabulary, floor, info)
        if epoch is None:
            draft = Draft(start.initial or Weights.zeros(np.empty(0, np.int64)))
        else:
            draft = Draft(*epoch.weights(), step=None if exact else STEP)
            calibration = judge.calibrate(epoch.machine()) if judge and not exact else epoch.calibration
            draft = calibration.applied(draft) if calibration else draft
        if isinstance(options.max_size, int):
            return shell.for_size(options.max_size).fitted(draft, options.max_size)[1]
        return shell.pack(draft)

    best, best_score = None, -1.0
    try:
        while True:
            epoch = next(epochs)
            record = {"epoch": len(history) + 1, "objective": epoch.objective, "weights": epoch.weight_count}
            if judge:
                record["dev"] = judge.score(epoch.machine())
            history.append(record)
            if exact or record.get("dev", 0) >= best_score:
                best, best_score, info["kept"] = epoch, record.get("dev", 0), record["epoch"]
            monitor.epoch(record | {"seconds": round(time.perf_counter() - began, 4)})
            monitor.checkpoint(lambda: pack(best))  # noqa: B023
    except StopIteration as stop:
        info["stopped"] = stop.value
        monitor.note(
            f"stopped: {stop.value}" + f"; keeping epoch {info.get('kept')}" * bool(judge and not exact)
        )
    except KeyboardInterrupt:
        if best:
            monitor.interrupted(lambda: pack(best))
        raise
    return pack(best)
