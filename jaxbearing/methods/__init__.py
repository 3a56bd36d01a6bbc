"""The built-in methods. A saved model finds its method here by name."""

from jaxbearing.methods.mffd import MFFD
from jaxbearing.methods.mtsf_fm import MTSFFM

__all__ = ["MFFD", "MTSFFM"]
