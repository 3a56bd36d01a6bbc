"""Train and score MFFD: SSA, a gnConv network on spectrograms, a 1DCNN, and decision fusion."""

import jaxbearing as jb
from jaxbearing.cli.options import experiment_main


def method_for(preset: str) -> "jb.Method":
    return jb.methods.MFFD.paper() if preset == "paper" else jb.methods.MFFD()


if __name__ == "__main__":
    experiment_main(method_for, __doc__)
