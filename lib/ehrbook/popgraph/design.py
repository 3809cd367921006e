"""The shape of a population graph, and of the network that reads it."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from ..checks import InputError, check_choice, check_flag, check_number, check_whole

BACKBONES = ("graphormer", "gcn", "gat", "none")
MAX_GROUP = 4000  # attention within a group takes memory as its square


@dataclass(frozen=True, kw_only=True)
class GraphDesign:
    """What pre-training and fine-tuning must agree on. The defaults suit a laptop.

    Attributes:
        k: How many similar patients each patient links to.
        group_size: The most patients in one graph.
        edges: ``"nearest"``, or ``"shuffled"`` for links to random patients.
        within: For a graph of static features: numeric columns on which two patients
            match if they are this close, such as ``{"age": 2}``.
        scores_as_levels: Embed each value of a stepped column, such as a test score,
            as a category of its own, as the paper does. Otherwise it is a number.
        n_series: The most measured series to use, chosen by coverage.
        n_treatments: The most codes without values to use, chosen likewise.
        widths: Of the embeddings of discrete statics, continuous statics, series and
            treatments. A node is as wide as those that the records have, together.
        time_tokens: Windows are averaged into at most this many tokens.
        time_layers: Transformer layers over those tokens; 0 for no time encoder.
        backbone: ``"graphormer"``, ``"gcn"``, ``"gat"``, or ``"none"``, with which
            no patient sees another.
        layers: Of the backbone.
        heads: Attention heads, in the backbone and the time encoders.
        dropout: On the backbone's input and residual branches.
        attention_dropout: On the backbone's attention weights.
        time_dropout: Within the time encoders.
        token_dropout: On their inputs.
    """

    k: int = 5
    group_size: int = 500
    edges: str = "nearest"
    within: Mapping[str, float] = field(default_factory=dict)
    scores_as_levels: bool = False
    n_series: int = 64
    n_treatments: int = 32
    widths: tuple[int, ...] = (8, 24, 32, 8)
    time_tokens: int = 4
    time_layers: int = 1
    backbone: str = "graphormer"
    layers: int = 2
    heads: int = 2
    dropout: float = 0.2
    attention_dropout: float = 0.0
    time_dropout: float = 0.1
    token_dropout: float = 0.2

    def __post_init__(self) -> None:
        for name, low, high in [
            ("k", 1, 100),
            ("group_size", 2, MAX_GROUP),
            ("n_series", 0, 2000),
            ("n_treatments", 0, 2000),
            ("time_tokens", 1, 1000),
            ("time_layers", 0, 24),
            ("layers", 1, 48),
            ("heads", 1, 32),
        ]:
            whole = check_whole(name, getattr(self, name), low, high)
            object.__setattr__(self, name, whole)
        for name in ("dropout", "attention_dropout", "time_dropout", "token_dropout"):
            check_number(name, getattr(self, name), 0, 0.9)
        check_choice("edges", self.edges, ("nearest", "shuffled"))
        check_choice("backbone", self.backbone, BACKBONES)
        check_flag("scores_as_levels", self.scores_as_levels)
        if not isinstance(self.within, Mapping):
            raise InputError("within must map columns to gaps, such as {'age': 2}.")
        for name, gap in self.within.items():
            check_number(f"within[{name!r}]", gap, 0)
        if not isinstance(self.widths, list | tuple) or len(self.widths) != 4:
            raise InputError("widths needs four numbers, such as (8, 24, 32, 8).")
        widths = tuple(check_whole("widths", w, 1, 2048) for w in self.widths)
        if any(width % self.heads for width in widths):
            raise InputError(f"Each of widths must divide by heads={self.heads}.")
        object.__setattr__(self, "widths", widths)


#: The paper's network for MIMIC-III: 256 wide.
PAPER_ICU = GraphDesign(
    widths=(24, 8, 160, 64),
    time_tokens=24,
    time_layers=2,
    layers=8,
    heads=8,
    dropout=0.4,
    attention_dropout=0.4,
    token_dropout=0,
)
#: The paper's network for TADPOLE: 64 wide, with everyone in one graph.
PAPER_CLINIC = GraphDesign(
    group_size=564,
    within={"age": 2},
    scores_as_levels=True,
    widths=(32, 32, 32, 32),
    layers=4,
    heads=8,
    dropout=0.4,
    attention_dropout=0.4,
)
