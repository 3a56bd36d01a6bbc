"""Each baseline's training step against its PyTorch twin, eager, since compiling nine takes too long."""

from collections.abc import Iterator

from benchmarks.harness import Workload
from benchmarks.training import training_workload
from jaxbearing import methods

QUICK = ["WDCNN"]
SMALL = [*QUICK, "LSTM", "Transformer", "LeNet5"]
LARGE = ["ResNet34", "EfficientNetB0", "MobileNetV3Small", "MobileNetV3Large", "ShuffleNetV2"]
FULL = SMALL + LARGE


def workloads(quick: bool) -> Iterator[Workload]:
    for name in QUICK if quick else FULL:
        method = getattr(methods, name)()
        yield training_workload(method.name, method, eager_only=True, large=name in LARGE)
