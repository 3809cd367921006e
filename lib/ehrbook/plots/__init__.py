"""One look for every figure. The modules beside `style` draw particular ones."""

from .style import COLOURS, GREY, PALETTE, colour_of, new_figure, show

__all__ = ["COLOURS", "GREY", "PALETTE", "colour_of", "new_figure", "show"]
