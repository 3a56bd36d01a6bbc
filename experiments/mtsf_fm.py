"""Train and score MTSF-FM: a VGG on wavelet images, 13 statistics, and feature fusion.

Studies: branches, baselines, noise, conditions, or all.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import jaxbearing as jb
from jaxbearing.cli.command import command
from jaxbearing.cli.options import ExperimentOptions

# The paper's accuracies in percent.
PAPER = {
    "MTSF-FM": {"cwru": 98.5, "sq": 95.1},
    "images alone": {"cwru": 96.2, "sq": 91.2},
    "statistics alone": {"cwru": 93.8, "sq": 75.0},
    "SVM": {"cwru": 89.3, "sq": 88.8},
    "LSTM": {"cwru": 93.8, "sq": 80.8},
    "Transformer": {"cwru": 92.7, "sq": 86.1},
    "LeNet-5": {"cwru": 93.5, "sq": 90.6},
}


def method_for(preset: str) -> "jb.methods.MTSFFM":
    return jb.methods.MTSFFM.paper() if preset == "paper" else jb.methods.MTSFFM()


def studies_of(mtsf_fm: "jb.methods.MTSFFM") -> "dict[str, jb.Study]":
    methods, whole = jb.methods, {"MTSF-FM": mtsf_fm}
    parts = whole | {f"{name} alone": replace(mtsf_fm, branches=(name,)) for name in mtsf_fm.branches}
    baselines = {
        "SVM": methods.SVM(),
        "LSTM": methods.LSTM(),
        "Transformer": methods.Transformer(),
        "LeNet-5": methods.LeNet5(),
    }
    from_paper = partial(jb.Study, published=PAPER, paper=jb.PaperSetup(epochs=100))
    return {
        "branches": from_paper("Each branch trained alone, against the fusion", parts, shows="classes"),
        "baselines": from_paper("Against four baselines", {**whole, **baselines}),
        "noise": jb.Study("Noise on the test set", parts, shows="noise"),
        "conditions": jb.Study(
            "Other loads or speeds", {**whole, "SVM": baselines["SVM"]}, protocol="condition"
        ),
    }


def main(arguments: Sequence[str] | None = None) -> None:
    with command(ExperimentOptions, __doc__, arguments) as (options, setup):
        mtsf_fm = jb.with_settings(method_for(options.preset), options.set)
        if options.sweep:
            print(jb.run_sweep(mtsf_fm, options.sweep, setup))
        elif options.study is None:
            recordings = setup.load_recordings()
            results = jb.run_experiment(mtsf_fm, recordings, setup)
            print(results)
        else:
            jb.run_studies(mtsf_fm, studies_of(mtsf_fm), options.study, setup, on_study=print)


if __name__ == "__main__":
    main()
