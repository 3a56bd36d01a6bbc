from .convolution import Conv as Conv
from .gnconv import GnBlock as GnBlock
from .gnconv import GnConv as GnConv
