"""From a labelled corpus to a model. `run.train_corpus` is the way in."""
