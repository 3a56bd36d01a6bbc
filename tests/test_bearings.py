import pytest

from jaxbearing.bearings import CATALOGUE, Geometry, describe_geometry, geometry_of
from jaxbearing.errors import ArgumentError
from tfds_builders.catalogue import SKF_6203, SKF_6205


@pytest.mark.parametrize("name", [6205, "6205", "6205-2RS", "SKF 6205-2RSH/C3", "6205zz", CATALOGUE["6205"]])
def test_seals_and_clearance_do_not_change_the_geometry(name):
    assert geometry_of(name) == CATALOGUE["6205"]


@pytest.mark.parametrize("name", ["6206", "62050", "NU6205", "6205 ETN9", ""])
def test_an_unknown_bearing_is_never_guessed(name):
    with pytest.raises(ArgumentError, match=r"not in the catalogue.*--geometry"):
        geometry_of(name)


def test_every_entry_is_found_by_its_name_and_agrees_with_the_datasets():
    assert {name: geometry_of(name.upper()) for name in CATALOGUE} == CATALOGUE
    assert SKF_6203.orders == pytest.approx(CATALOGUE["6203"].orders)
    assert SKF_6205.orders == pytest.approx(CATALOGUE["6205"].orders)


def test_the_description_gives_the_source_and_the_other_geometries():
    text = describe_geometry(CATALOGUE["6203"])
    assert all(part in text for part in ("CWRU", "8 rolling elements of 0.2656 in", "6203/ottawa"))
    assert describe_geometry(Geometry(7, 5, 30, 15)).startswith("7 rolling elements of 5, pitch diameter 30")
