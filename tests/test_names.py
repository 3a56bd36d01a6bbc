"""Control codes in users' names reach neither a figure nor the terminal."""

import base64
from dataclasses import replace
from xml.etree import ElementTree

import pytest
from matplotlib.figure import Figure

import jaxbearing as jb
from jaxbearing.errors import DataError
from jaxbearing.report.figures import shortened
from jaxbearing.report.html import data_url, drawing
from tests.toy import Toy, tones


def test_a_figure_stays_valid_xml():
    with drawing():
        figure = Figure()
        figure.text(0, 0, "a\x1b\x00<b")
        figure.text(0, 0, *shortened(["not UTF-8 \udcb5"]))
        svg = base64.b64decode(data_url(figure).partition(",")[2])
    text = "".join(ElementTree.fromstring(svg).itertext())
    assert r"a\x1b\x00<b" in text and r"not UTF-8 \udcb5" in text


def test_an_error_spells_them_out():
    recordings = tones()
    with pytest.raises(DataError, match="hold the same samples") as error:
        jb.compare([Toy()], [*recordings, replace(recordings[0], label="a\x1b[2J")])
    assert r"(a\x1b[2J)" in str(error.value)
