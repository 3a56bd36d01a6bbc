"""Train and score MFFD: SSA, a gnConv network on spectrograms, a 1DCNN, and decision fusion.

Studies: branches, ssa, order, baselines, noise, sensors, conditions, or all.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import jaxbearing as jb
from jaxbearing.cli.command import command
from jaxbearing.cli.options import ExperimentOptions

# The paper's accuracies in percent. Its Table 5 swaps the two datasets, which is undone here.
PAPER = {
    "MFFD": {"ottawa": 98.75, "paderborn": 99.00},
    "RGCNN": {"ottawa": 95.75, "paderborn": 96.00},
    "1DCNN": {"ottawa": 89.25, "paderborn": 92.25},
    "MFFD without SSA": {"ottawa": 97.00, "paderborn": 98.40},
    "RGCNN without SSA": {"ottawa": 95.00, "paderborn": 94.00},
    "1DCNN without SSA": {"ottawa": 85.75, "paderborn": 89.00},
    "RGCNN, order 4": {"ottawa": 95.75, "paderborn": 96.00},
    "ResNet34": {"ottawa": 95.52, "paderborn": 95.85},
    "EfficientNet-B0": {"ottawa": 97.18, "paderborn": 96.32},
    "MobileNetV3-Small": {"ottawa": 97.01, "paderborn": 96.68},
    "MobileNetV3-Large": {"ottawa": 97.59, "paderborn": 98.17},
    "ShuffleNetV2": {"ottawa": 96.10, "paderborn": 97.51},
}


def method_for(preset: str) -> "jb.methods.MFFD":
    return jb.methods.MFFD.paper() if preset == "paper" else jb.methods.MFFD()


def studies_of(mffd: "jb.methods.MFFD") -> "dict[str, jb.Study]":
    methods = jb.methods
    rgcnn = replace(mffd, branches=("image",))
    parts = {"MFFD": mffd, "RGCNN": rgcnn, "1DCNN": replace(mffd, branches=("series",))}
    without_ssa = {f"{name} without SSA": replace(part, ssa_rank=None) for name, part in parts.items()}
    orders = {f"RGCNN, order {order}": replace(rgcnn, order=order) for order in range(1, 6)}
    networks = [
        methods.ResNet34(),
        methods.EfficientNetB0(),
        methods.MobileNetV3Small(),
        methods.MobileNetV3Large(),
        methods.ShuffleNetV2(),
    ]
    baselines = {each.name: each.with_preprocessing_of(mffd) for each in networks}
    wdcnn = {"WDCNN": methods.WDCNN()}
    from_paper = partial(jb.Study, published=PAPER, paper=jb.PaperSetup(epochs=20, seeds=10))
    return {
        "branches": from_paper("Each branch trained alone, against the fusion", parts, shows="classes"),
        "ssa": from_paper("With and without SSA", parts | without_ssa),
        "order": from_paper("The order of gnConv", orders),
        "baselines": from_paper("Against five image networks", {"MFFD": mffd, **baselines}),
        "noise": jb.Study("Noise on the test set", {**parts, **wdcnn}, shows="noise"),
        "sensors": jb.Study("One sensor dead or swamped", parts, shows="sensors"),
        "conditions": jb.Study("Other loads or speeds", {"MFFD": mffd, **wdcnn}, protocol="condition"),
    }


def main(arguments: Sequence[str] | None = None) -> None:
    with command(ExperimentOptions, __doc__, arguments) as (options, setup):
        mffd = jb.with_settings(method_for(options.preset), options.set)
        if options.sweep:
            print(jb.run_sweep(mffd, options.sweep, setup))
        elif options.study is None:
            recordings = setup.load_recordings()
            results = jb.run_experiment(mffd, recordings, setup)
            print(results)
        else:
            jb.run_studies(mffd, studies_of(mffd), options.study, setup, on_study=print)


if __name__ == "__main__":
    main()
