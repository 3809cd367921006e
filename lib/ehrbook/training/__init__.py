"""One training loop for every neural model."""

from .loop import Schedule, infer, seeded, train
from .tensors import label_loss, load_weights, minibatches, weights_of

__all__ = [
    "Schedule",
    "infer",
    "label_loss",
    "load_weights",
    "minibatches",
    "seeded",
    "train",
    "weights_of",
]
