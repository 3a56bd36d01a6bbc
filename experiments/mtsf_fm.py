"""Train and score MTSF-FM: a VGG on wavelet images, 13 statistics, and feature fusion."""

import jaxbearing as jb
from jaxbearing.cli.options import experiment_main


def method_for(preset: str) -> "jb.Method":
    return jb.methods.MTSFFM.paper() if preset == "paper" else jb.methods.MTSFFM()


if __name__ == "__main__":
    experiment_main(method_for, __doc__)
