from .behrt import BEHRT as BEHRT
from .behrt import pretrain_behrt as pretrain_behrt
from .features import flat_features as flat_features
from .gru import GRUModel as GRUModel
from .logistic import LogisticModel as LogisticModel
from .trees import BoostedTrees as BoostedTrees
