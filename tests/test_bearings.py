import pytest

from jaxbearing.bearings import CATALOGUE, Geometry, checked_orders, describe_geometry, geometry_of
from jaxbearing.errors import ArgumentError
from tfds_builders.catalogue import SKF_6203, SKF_6205


@pytest.mark.parametrize(
    "name",
    [
        6205,
        "6205",
        "6205-2RS",
        "SKF 6205-2RSH/C3",
        "6205zz",
        "NSK 6205ZZ",
        "6205 DDU",
        "6205-2RSR",
        "FAG 6205.2ZR.C3",
        "NTN 6205LLU/5K",
        CATALOGUE["6205"],
    ],
)
def test_seals_and_clearance_do_not_change_the_geometry(name):
    assert geometry_of(name) == CATALOGUE["6205"]


@pytest.mark.parametrize("name", ["6206", "62050", "NU6205", "6205 ETN9", "6205" + "z" * 90 + "!", ""])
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


@pytest.mark.parametrize(
    ("sizes", "message"),
    [
        ((16, 7.94, 39.04), "only 15 such balls fit"),
        ((9, 0.3126, 39.04), "one unit"),
        ((9, 7.94, 1.537), "ball diameter <"),
    ],
)
def test_balls_that_cannot_fit_and_mixed_units_are_refused(sizes, message):
    with pytest.raises(ArgumentError, match=message):
        Geometry(*sizes)


@pytest.mark.parametrize("geometry", [*CATALOGUE.values(), Geometry(12, 10, 50, 40)])
def test_a_ball_s_order_may_be_its_spin_or_its_impacts(geometry):
    orders = geometry.orders
    assert checked_orders(orders) == checked_orders(orders._replace(ball=orders.ball / 2)) == orders


@pytest.mark.parametrize(
    "orders",
    [
        (3.6, 5.4, 4.7, 0.4),
        (162, 107, 141, 12),
        (5.4, 4.7, 3.6, 0.4),
        (5.4, 3.6, float("nan"), 0.4),
        (5.4, 3.6),
        3,
    ],
)
def test_orders_that_are_swapped_in_hz_or_incomplete_are_refused(orders):
    with pytest.raises(ArgumentError, match=r"inner, outer, ball and cage|INNER OUTER BALL CAGE"):
        checked_orders(orders)
