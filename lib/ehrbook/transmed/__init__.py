"""TransMED (Agarwal et al., 2022): encode each day, then predict from a few days."""

from .encoder import ContextEncoder
from .model import TransMED
from .pretraining import masked_code_accuracy, pretrain_encoder

__all__ = ["ContextEncoder", "TransMED", "masked_code_accuracy", "pretrain_encoder"]
