"""Everything that turns samples into numbers, fitted together and stored together."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

from ..checks import InputError, check_choice, check_whole
from ..records import RISK_FACTOR
from .statics import StaticScaler
from .table import Samples
from .values import ValueScaler
from .vocabulary import Vocabulary

FAMILIES = ("condition", "procedure", "drug", "measurement")
OTHER_MODALITIES = ("values", "demographics", "risk_factors")


@dataclass(frozen=True, repr=False)
class Modalities:
    """A model's view of the records: which codes, which values, which statics."""

    vocabulary: Vocabulary
    values: ValueScaler
    statics: StaticScaler

    @classmethod
    def fit(
        cls,
        train: Samples,
        without: Sequence[str] = (),
        n_series: int = 64,
        vocabulary: Vocabulary | None = None,
    ) -> "Modalities":
        """Learn from training samples alone.

        Args:
            train: The training samples.
            without: Modalities to switch off: a family of codes (``"measurement"``
                means that a lab was ordered), ``"values"``, ``"demographics"`` or
                ``"risk_factors"``.
            n_series: The most measured series to use, chosen by coverage.
            vocabulary: A pre-trained encoder's, in place of a new one.
        """
        if isinstance(without, str):
            raise InputError(f"without must be a list, such as [{without!r}].")
        present = set(train.records.events.family.cat.categories) - {RISK_FACTOR}
        for name in without:
            check_choice(
                "without", name, sorted({*FAMILIES, *OTHER_MODALITIES, *present})
            )
        n_series = check_whole("n_series", n_series, 0, 2000)
        if vocabulary is None:
            vocabulary = Vocabulary.fit([train.windows], without)
        return cls(
            vocabulary,
            ValueScaler.fit(train, 0 if "values" in without else n_series),
            StaticScaler.fit(
                train, "demographics" not in without, "risk_factors" not in without
            ),
        )

    def to_dict(self) -> dict[str, Any]:
        """A form that fits in JSON."""
        return asdict(self)

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> "Modalities":
        """The reverse of `to_dict`."""
        return cls(
            Vocabulary(**saved["vocabulary"]),
            ValueScaler(**saved["values"]),
            StaticScaler(**saved["statics"]),
        )
