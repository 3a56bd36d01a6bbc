"""Whatever is given in place of an argument, the answer is one short error of ours."""

import numpy as np
import pytest

import jaxbearing as jb
from jaxbearing.methods.settings import setting_types
from tests.toy import Toy, tones

ARRAYS = (np.ones((400, 1, 32)), np.zeros(400, int))


@pytest.fixture(scope="module")
def model():
    return jb.fit(Toy(), tones())


def refusal(call):
    with pytest.raises(jb.JaxbearingError) as raised:
        call()
    assert len(str(raised.value)) < 300
    assert "\n" not in str(raised.value)
    return str(raised.value)


def test_the_usual_mistakes_name_their_remedy(model):
    assert "jb.from_arrays" in refusal(lambda: jb.fit(Toy(), ARRAYS))
    assert "init=model" in refusal(lambda: jb.fit(model, tones()))
    assert "logits()" in refusal(lambda: model.predict(ARRAYS[0]))


@pytest.mark.parametrize(
    ("function", "names"),
    [
        (jb.fit, "method recordings init epochs seed devices channels progress on_epoch checkpoints"),
        (jb.evaluate, "method recordings test protocol condition init"),
        (jb.compare, "methods recordings protocol repeats seed epochs stresses channels folder progress"),
        (jb.split, "recordings window hop protocol channels shares seed"),
        (jb.adapt, "model recordings channels seed"),
    ],
)
def test_any_argument_of_the_wrong_kind(function, names, model):
    right = {"method": Toy(), "methods": [Toy()], "model": model, "recordings": tones()}
    right = {name: value for name, value in right.items() if name in names.split()}
    for name in names.split():
        for wrong in (ARRAYS, ARRAYS[0], 1.5, tones()[0], {"a": 1}):
            refusal(lambda name=name, wrong=wrong: function(**right | {name: wrong}))


@pytest.mark.parametrize("kind", [jb.Recipe, *(getattr(jb.methods, name) for name in jb.methods.__all__)])
def test_any_setting_of_the_wrong_kind(kind):
    for name in setting_types(kind):
        for wrong in ("wrong", ARRAYS[0][:3], object()):
            assert name in refusal(lambda name=name, wrong=wrong: kind(**{name: wrong}))


def test_lists_and_numpy_numbers_are_taken_for_tuples_and_numbers():
    given = jb.methods.MFFD(order=np.int64(4), image_widths=[32, 64], recipe=jb.Recipe(noise_db=[-4, 20]))
    assert hash(given) == hash(jb.methods.MFFD())
