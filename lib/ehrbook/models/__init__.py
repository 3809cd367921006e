"""What all models share: fit, predict, save and load."""

from .base import Model, load_model

__all__ = ["Model", "load_model"]
