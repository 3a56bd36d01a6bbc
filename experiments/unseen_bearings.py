"""Score the envelope method and the published forest on bearings that they have never seen."""

import jaxbearing as jb
from jaxbearing.cli.unseen import unseen_main


def plain() -> "list[jb.Method]":
    return [jb.methods.Envelope(), jb.methods.Forest()]


def deep() -> "list[jb.Method]":
    return [jb.methods.WDCNN(), jb.methods.MFFD(), jb.methods.MTSFFM()]


if __name__ == "__main__":
    unseen_main(plain, deep, __doc__)
