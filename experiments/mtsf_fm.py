"""Train and score MTSF-FM: a VGG on wavelet images, 13 statistics, and feature fusion.

Studies: branches, baselines, noise, conditions, or all.
"""

from dataclasses import replace

import jaxbearing as jb
from jaxbearing.cli.options import experiment_main
from jaxbearing.evaluation.study import Study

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


def method_for(preset: str) -> "jb.Method":
    return jb.methods.MTSFFM.paper() if preset == "paper" else jb.methods.MTSFFM()


def studies_of(mtsf_fm: "jb.methods.MTSFFM") -> dict[str, Study]:
    methods, whole = jb.methods, {"MTSF-FM": mtsf_fm}
    parts = whole | {f"{name} alone": replace(mtsf_fm, branches=(name,)) for name in mtsf_fm.branches}
    baselines = {
        "SVM": methods.SVM(),
        "LSTM": methods.LSTM(),
        "Transformer": methods.Transformer(),
        "LeNet-5": methods.LeNet5(),
    }
    return {
        "branches": Study("Each branch trained alone, against the fusion", parts, PAPER, shows="classes"),
        "baselines": Study("Against four baselines", {**whole, **baselines}, PAPER),
        "noise": Study("Noise on the test side", parts, shows="noise"),
        "conditions": Study(
            "Other loads or speeds", {**whole, "SVM": baselines["SVM"]}, protocol="condition"
        ),
    }


if __name__ == "__main__":
    experiment_main(method_for, __doc__, studies_of=studies_of)
