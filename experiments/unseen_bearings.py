"""Score the envelope method and the published forest on bearings that they have never seen."""

from collections.abc import Sequence

import jaxbearing as jb
from jaxbearing.cli.command import command
from jaxbearing.cli.options import UnseenOptions


def plain() -> "list[jb.Method]":
    return [jb.methods.Envelope(), jb.methods.Forest()]


def deep() -> "list[jb.Method]":
    return [jb.methods.WDCNN(), jb.methods.MFFD(), jb.methods.MTSFFM()]


def main(arguments: Sequence[str] | None = None) -> None:
    with command(UnseenOptions, __doc__, arguments) as (options, setup):
        splits = dict.fromkeys(plain(), options.repeats) | dict.fromkeys(deep(), options.deep)
        print(jb.run_unseen_bearings(splits, setup))


if __name__ == "__main__":
    main()
