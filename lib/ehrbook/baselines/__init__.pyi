from .features import flat_features as flat_features
from .logistic import LogisticModel as LogisticModel
from .trees import BoostedTrees as BoostedTrees
