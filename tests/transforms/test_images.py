import numpy as np
import pytest

from jaxbearing.errors import ArgumentError
from jaxbearing.transforms.images import contrast_stretch


def test_the_stretch_is_clipped_at_both_ends():
    stretched = contrast_stretch([[0, 0.25], [0.5, 1]], gain=2, offset=-0.25)
    np.testing.assert_array_equal(stretched, np.float32([[0, 0.25], [0.75, 1]]), strict=True)


@pytest.mark.parametrize("setting", [{"gain": 0}, {"offset": np.nan}])
def test_bad_settings_are_refused(setting):
    with pytest.raises(ArgumentError, match=next(iter(setting))):
        contrast_stretch([0.5], **setting)
