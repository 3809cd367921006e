"""Other versions of the records, which a pipeline without leaks cannot tell apart."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ..records import Records

NEW_CODE = "rewritten by the audit"
LATER = pd.Timedelta(days=10)


def rewrite_patients(
    records: Records, patients: pd.Index, outcomes: bool, rng: np.random.Generator
) -> Records:
    """Give these patients other statics, codes and values, and perhaps `outcomes`."""
    chosen = records.stays.patient_id.isin(patients).to_numpy()
    stays, labels = records.stays.copy(), records.labels
    for column in records.static_columns:
        stays[column] = _other_values(stays[column], chosen)
    if outcomes:
        stays["died"] ^= chosen
        stays.loc[chosen, "discharged_at"] += LATER
        labels = _other_labels(labels, stays.stay_id[chosen])
    events = _other_events(records, records.events, chosen[records.event_stay], rng)
    return replace(records, stays=stays, events=events, labels=labels)


def add_twins(
    records: Records, moments: pd.DataFrame, rng: np.random.Generator
) -> tuple[Records, pd.DataFrame]:
    """For each moment, add two patients with the same past and another future.

    One twin leaves hospital a minute later with nothing more recorded. The other
    stays much longer, with other codes and values. Neither ever comes back.

    Args:
        records: The records.
        moments: ``stay_id`` and ``predict_at``.
        rng: For the other codes.

    Returns:
        The records with the twins, and for each twin its ``stay_id``, ``patient_id``,
        ``predict_at`` and the ``original`` stay's id.
    """
    stays = records.stays
    row = np.tile(pd.Index(stays.stay_id).get_indexer(moments.stay_id), 2)
    twins = pd.DataFrame(
        {
            "row": row,
            "predict_at": np.tile(moments.predict_at.to_numpy(), 2),
            "lingers": np.arange(len(row)) >= len(moments),
            "person": stays.patient_id.to_numpy()[row],
            "patient_id": _unused_ids(stays.patient_id, len(row)),
        }
    )
    # Each twin gets the stays that its original had begun by then.
    everyone = pd.DataFrame({"person": stays.patient_id, "copy_of": range(len(stays))})
    plan = twins.merge(everyone, on="person")
    begun = stays.admitted_at.to_numpy()[plan.copy_of] < plan.predict_at
    plan = plan[begun | (plan.copy_of == plan.row)].reset_index(drop=True)
    plan["stay_id"] = _unused_ids(stays.stay_id, len(plan))
    current = (plan.copy_of == plan.row).to_numpy()

    copies = stays.take(plan.copy_of).reset_index(drop=True)
    plan["original"] = copies.stay_id
    copies[["stay_id", "patient_id"]] = plan[["stay_id", "patient_id"]]
    late = copies.discharged_at.fillna(plan.predict_at) + LATER
    leaves = late.where(plan.lingers, plan.predict_at + pd.Timedelta(minutes=1))
    copies["discharged_at"] = leaves.where(current, copies.discharged_at)
    copies["died"] ^= current
    labels = records.labels
    if not labels.empty:
        copied = labels.reindex(plan.original).set_axis(plan.stay_id)
        labels = _other_labels(pd.concat([labels, copied]), plan.stay_id[current])

    wanted = np.flatnonzero(np.isin(records.event_stay, plan.copy_of))
    pairs = pd.DataFrame({"event": wanted, "copy_of": records.event_stay[wanted]})
    pairs = plan.assign(current=current).merge(pairs, on="copy_of")
    events = records.events.take(pairs.event).reset_index(drop=True)
    events["stay_id"] = pairs.stay_id
    # A bill belongs to the future whatever its stamps say.
    future = ~(events.known_at < pairs.predict_at) | (events.billed & pairs.current)
    events = pd.concat([records.events, events], ignore_index=True)
    future, lingers = (
        np.pad(a, (len(records.events), 0)) for a in (future, pairs.lingers)
    )
    events = _other_events(records, events, future, rng)[~future | lingers]
    both = replace(
        records, stays=pd.concat([stays, copies]), events=events, labels=labels
    )
    return both, plan.loc[current, ["stay_id", "patient_id", "predict_at", "original"]]


def _other_events(
    records: Records, events: pd.DataFrame, chosen: np.ndarray, rng: np.random.Generator
) -> pd.DataFrame:
    """Change the chosen events' values, and the codes of a third of them."""
    marks_outcome = events.code.isin(frozenset().union(*records.outcomes.values()))
    renamed = chosen & ~marks_outcome & (rng.random(len(events)) < 1 / 3)
    code = events.code.astype("category")
    if NEW_CODE not in code.cat.categories:
        code = code.cat.add_categories(NEW_CODE)
    value = events.value.mask(chosen, 3 * events.value.abs() + 7)
    return events.assign(code=code.mask(renamed, NEW_CODE), value=value)


def _other_labels(labels: pd.DataFrame, stay_ids: pd.Series) -> pd.DataFrame:
    chosen = labels.index.isin(stay_ids)
    return labels.assign(**{name: _next_level(labels[name], chosen) for name in labels})


def _other_values(column: pd.Series, chosen: np.ndarray) -> pd.Series:
    if pd.api.types.is_any_real_numeric_dtype(column) and column.nunique() > 10:
        return column.mask(chosen, column + (column.max() - column.min()) // 2 + 1)
    return _next_level(column, chosen)


def _next_level(column: pd.Series, chosen: np.ndarray) -> pd.Series:
    """Replace each chosen value by another that the column holds."""
    number, levels = pd.factorize(column)
    chosen = chosen & (number >= 0)
    changed = column.copy()
    changed[chosen] = np.asarray(levels)[(number[chosen] + 1) % max(len(levels), 1)]
    return changed


def _unused_ids(ids: pd.Series, n: int) -> pd.Series:
    fresh = pd.Series(range(1, len(ids) + n + 1))
    if not pd.api.types.is_integer_dtype(ids):
        fresh = "twin-" + fresh.astype(str)
    return fresh[~fresh.isin(ids)].head(n).reset_index(drop=True)
