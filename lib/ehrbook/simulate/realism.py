"""How the synthetic ICU's first day compares with real ones, from PhysioNet 2012."""

from itertools import combinations

import pandas as pd

from ..records import Records

# PhysioNet's name for each measurement that both have. It keeps pressures from a
# cuff apart from those from an arterial line.
# fmt: off
_PHYSIONET = {
    "HR": "heart rate", "SysABP": "systolic pressure", "NISysABP": "systolic pressure",
    "DiasABP": "diastolic pressure", "NIDiasABP": "diastolic pressure",
    "MAP": "mean pressure", "NIMAP": "mean pressure", "Temp": "temperature",
    "RespRate": "respiratory rate", "GCS": "glasgow coma total", "FiO2": "fio2 set",
    "PaO2": "po2", "PaCO2": "pco2", "pH": "ph", "Na": "sodium", "K": "potassium serum",
    "HCO3": "bicarbonate", "Mg": "magnesium", "Glucose": "glucose",
    "Lactate": "lactate", "BUN": "urea nitrogen", "Creatinine": "creatinine",
    "HCT": "haematocrit", "WBC": "white cells", "Platelets": "platelets",
}
# fmt: on


def _summarise(records: Records, names: dict[str, str]) -> pd.Series:
    events = records.events
    since = (
        events.occurred_at - records.stays.admitted_at.to_numpy()[records.event_stay]
    )
    events = events.assign(hour=since // pd.Timedelta(hours=1))
    events = events[(events.hour < 24) & events.code.isin(names)]
    events = events.assign(code=events.code.astype(str).map(names))
    hourly = events.groupby(["code", "stay_id", "hour"]).value.mean()
    by_stay, values = hourly.groupby(["code", "stay_id"]), hourly.groupby("code")
    hours, n = by_stay.size().groupby("code"), len(records.stays)
    ranks = by_stay.mean().unstack("code").corr("spearman")
    pairs = {f"{a} with {b}": ranks.at[a, b] for a, b in combinations(ranks, 2)}
    figures = {
        "share of stays measured": hours.size() / n,
        "share of hours measured": hours.sum() / (24 * n),
        "median": values.median(),
        "interquartile range": values.quantile(0.75) - values.quantile(0.25),
        "correlation": pd.Series(pairs),
    }
    return pd.concat(figures, names=["statistic", "measurement"])


def compare_with_physionet(icu: Records, physionet: Records) -> pd.DataFrame:
    """Missingness, spread and correlations of the first 24 hours, side by side.

    Args:
        icu: From `simulate_icu`.
        physionet: From `read_physionet2012`.

    Returns:
        The columns ``synthetic`` and ``real``, for each statistic and measurement.
        A correlation is Spearman's, between two measurements' means over a stay.
    """
    ours = {name: name for name in _PHYSIONET.values()}
    both = {
        "synthetic": _summarise(icu, ours),
        "real": _summarise(physionet, _PHYSIONET),
    }
    return pd.DataFrame(both).round(3)
