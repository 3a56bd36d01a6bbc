from .cnn1d import CNN1D as CNN1D
from .fusion import DecisionFusion as DecisionFusion
from .fusion import FeatureFusion as FeatureFusion
from .rgcnn import RGCNN as RGCNN
from .statistics_cnn import StatisticsCNN as StatisticsCNN
from .vgg import VGG as VGG
