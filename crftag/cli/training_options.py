"""The options that `train` and `cv` share. Their names are the fields of `training.options.Options`."""

import click

from crftag.cli.common import choice, option, stacked

features = stacked(
    option(
        "-t",
        "--template",
        group="Features",
        metavar="FILE|PRESET",
        show_default="the preset that suits the corpus",
        help="The feature templates, in crftag's language or CRF++'s.",
    ),
    option(
        "--lexicon",
        group="Features",
        metavar="FILE",
        multiple=True,
        help="Brown clusters, word classes or a gazetteer; may be repeated.",
    ),
    option("--vectors", group="Features", metavar="FILE", help="Word vectors, as text."),
)

model = stacked(
    option("--max-size", group="Model", metavar="SIZE", help="The best model that fits in, say, 500k."),
    option("--init", group="Model", metavar="MODEL", help="Go on from this model."),
    option(
        "--order",
        group="Model",
        type=click.IntRange(0, 2),
        metavar="0|1|2",
        show_default="1",
        help="How many labels before it a label depends on.",
    ),
    option(
        "--pairs",
        group="Model",
        type=choice(["seen", "all"]),
        show_default="lbfgs: seen; else all but for rare attributes",
        help="Which attribute-label pairs get a weight.",
    ),
    option(
        "--min-count", group="Model", type=int, default=1, metavar="N", help="Keep attributes seen N times."
    ),
)

optimiser = stacked(
    option(
        "-a",
        "--algorithm",
        group="Optimiser",
        type=choice(["sgd", "lbfgs", "perceptron"]),
        default="sgd",
        help="lbfgs with a template file or ready-made features is exact.",
    ),
    option("--l1", group="Optimiser", type=float, metavar="X", show_default="0", help="The weight of Σ|w|."),
    option(
        "--l2",
        group="Optimiser",
        type=float,
        metavar="X",
        show_default="lbfgs: 1; sgd: 0.3 with a preset, else 0",
        help="The weight of Σw².",
    ),
    option(
        "--epochs",
        group="Optimiser",
        type=int,
        metavar="N",
        show_default="until the objective levels off",
        help="Epochs to run; for lbfgs, the most iterations.",
    ),
    option(
        "--tol",
        group="Optimiser",
        type=float,
        metavar="X",
        show_default="sgd: 0.03; lbfgs: 2e-4, or 1e-6 on a small corpus",
        help="The least fall of the objective: a token an epoch; for lbfgs, its share in 10 iterations.",
    ),
    option(
        "--rate", group="Optimiser", type=float, metavar="X", show_default="0.15", help="sgd's first step."
    ),
    option(
        "--history",
        group="Optimiser",
        type=int,
        metavar="N",
        show_default="8",
        help="The steps that lbfgs remembers; 0 is gradient descent.",
    ),
    option("--seed", group="Optimiser", type=int, default=0, metavar="N", help="For shuffling and dropout."),
)

scheduler = option("--scheduler", group="Running", metavar="ADDRESS", help="A Dask scheduler to work on.")
