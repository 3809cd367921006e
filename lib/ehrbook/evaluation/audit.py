"""The leak audit: change what a pipeline must not know, and see if it notices."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ..checks import InputError, check_seed, check_whole
from ..progress import progress
from ..records import TIME, Records, Split
from .metrics import score_columns
from .rewriting import add_twins, rewrite_patients

KEY = ["stay_id", "predict_at"]
NOT_INPUTS = [*KEY, "patient_id", "label"]
WHOLE = "(its rows or columns)"

Pipeline = Callable[[Records, Split], pd.DataFrame | Mapping[str, Any]]
Steps = dict[str, pd.DataFrame]


@dataclass(frozen=True)
class Audit:
    """What `audit_leaks` found.

    Attributes:
        findings: One row a leak: what the pipeline ``learns_from`` (the future, test
            patients or validation patients), the ``step`` and ``feature`` that
            changed, and in what ``share`` of the rows that were compared.
        n_moments: How many prediction times had their future rewritten.
    """

    findings: pd.DataFrame
    n_moments: int

    @property
    def passed(self) -> bool:
        """Whether nothing leaked."""
        return self.findings.empty


def audit_leaks(
    pipeline: Pipeline,
    records: Records,
    split: Split,
    max_moments: int = 5000,
    seed: int = 0,
) -> Audit:
    """Run a pipeline on rewritten records, and name whatever changes but should not.

    Three things are rewritten in turn: all that follows each test prediction, half
    of the test patients, and the validation patients. The last may change a table of
    scores, since they choose settings and calibrate; they may change no other step.

    Args:
        pipeline: ``pipeline(records, split)`` does everything, from making samples
            to scoring, with those arguments as its only data. It returns a table, or
            a dictionary of named steps. A table with ``stay_id`` and ``predict_at``
            holds one row of inputs or predictions for each sample. Any other table,
            array or list stands for something fitted, such as a scaler's means.
        records: The records to audit on. They are not changed.
        split: The split of their patients.
        max_moments: The most test samples whose future is rewritten. If there are
            more, this many are drawn at random.
        seed: For that draw and the rewriting.
    """
    rng = np.random.default_rng(check_seed(seed))
    check_whole("max_moments", max_moments, 1)
    if len(split.test) < 2:
        raise InputError("split needs at least two test patients for an audit.")
    with progress(None, "Auditing", 4) as bar:

        def run(records: Records, split: Split = split) -> Steps:
            # Copies, in case the pipeline edits the tables that it is given.
            own = replace(records, labels=records.labels.copy())
            steps = _as_steps(pipeline(own, split))
            bar.update()
            return steps

        base = run(records)
        moments = _test_moments(base, _stays_of(records, split.test))
        moments = moments.sample(min(len(moments), max_moments), random_state=rng)
        twinned, twins = add_twins(records, moments, rng)
        test = split.test.append(pd.Index(twins.patient_id))
        found = [
            ("the future", *change)
            for change in _twin_changes(run(twinned, replace(split, test=test)), twins)
        ]
        leaks = []
        for who, patients in [
            ("test", split.test[::2]),
            ("validation", split.validation),
        ]:
            after = run(rewrite_patients(records, patients, who == "test", rng))
            steps = {
                n: t for n, t in base.items() if who == "test" or not score_columns(t)
            }
            changes = _changes(steps, after, _stays_of(records, patients))
            leaks += [(f"{who} patients", *change) for change in changes]
        if leaks and (unsteady := list(_changes(base, run(records), []))):
            raise InputError(
                f"The step {unsteady[0][0]!r} differs between two runs on the same "
                "records, so a leak cannot be told from chance. Seed the pipeline."
            )
    columns = ["learns_from", "step", "feature", "share"]
    return Audit(pd.DataFrame(found + leaks, columns=columns), len(moments))


def _stays_of(records: Records, patients: pd.Index) -> pd.Series:
    return records.stays.stay_id[records.stays.patient_id.isin(patients)]


def _by_sample(table: pd.DataFrame) -> bool:
    return table.index.names == KEY


def _as_steps(output: pd.DataFrame | Mapping[str, Any]) -> Steps:
    """Every step as a table; those with a row for each sample are indexed by `KEY`."""
    steps = {}
    named = output if isinstance(output, Mapping) else {"predictions": output}
    for name, value in named.items():
        if not isinstance(value, pd.DataFrame | pd.Series | np.ndarray | list | tuple):
            raise InputError(f"The step {name!r} must be a table, an array or a list.")
        if isinstance(value, pd.Series):
            value = value.to_frame().T if value.index.nlevels == 1 else value.to_frame()
        table = pd.DataFrame(value)
        if set(KEY) <= set(table.index.names):
            table = table.reset_index()
        if set(KEY) <= set(table):
            table = table.astype({"predict_at": TIME}).set_index(KEY)
            table = table.drop(columns=NOT_INPUTS, errors="ignore")
            if table.index.has_duplicates:
                raise InputError(f"The step {name!r} has several rows for one sample.")
        steps[name] = table
    return steps


def _test_moments(steps: Steps, test_stays: pd.Series) -> pd.DataFrame:
    keys = [t.index.to_frame(index=False) for t in steps.values() if _by_sample(t)]
    moments = pd.concat(keys or [pd.DataFrame(columns=KEY)]).drop_duplicates()
    moments = moments[moments.stay_id.isin(test_stays)]
    if moments.empty:
        raise InputError(
            "The pipeline returned no table with the stay_id and predict_at of test "
            "patients' samples, so there is nothing to audit."
        )
    return moments


def _twin_changes(
    steps: Steps, twins: pd.DataFrame
) -> Iterator[tuple[str, str, float]]:
    """Where a twin's row differs from its original's, within one run."""
    originals = pd.MultiIndex.from_frame(twins[["original", "predict_at"]], names=KEY)
    copies = pd.MultiIndex.from_frame(twins[KEY])
    for name, table in steps.items():
        if _by_sample(table):
            had, has = originals.isin(table.index), copies.isin(table.index)
            if (had != has).any():
                yield name, WHOLE, float((had != has).mean())
            pair = (table.loc[keys[had & has]] for keys in (originals, copies))
            yield from _column_changes(name, *pair)


def _changes(
    before: Steps, after: Steps, rewritten: Any
) -> Iterator[tuple[str, str, float]]:
    """What differs between two runs, outside the `rewritten` stays."""
    for name, old in before.items():
        new = after.get(name, pd.DataFrame())
        if _by_sample(old) and _by_sample(new):
            old, new = (
                t[~t.index.get_level_values(0).isin(rewritten)].sort_index()
                for t in (old, new)
            )
        same_rows = old.index.equals(new.index)
        if not (same_rows and old.columns.equals(new.columns)):
            yield name, WHOLE, 1.0
        if same_rows:
            shared = old.columns.intersection(new.columns)
            yield from _column_changes(name, old[shared], new[shared])


def _column_changes(
    step: str, old: pd.DataFrame, new: pd.DataFrame
) -> Iterator[tuple[str, str, float]]:
    for (feature, a), (_, b) in zip(old.items(), new.items(), strict=True):
        if pd.api.types.is_float_dtype(a) and pd.api.types.is_float_dtype(b):
            # Rounding in 32 bits depends on which samples share a batch.
            x, y = (c.to_numpy("float64", na_value=np.nan) for c in (a, b))
            same = np.isclose(x, y, rtol=1e-4, atol=1e-5, equal_nan=True)
        else:
            x, y = (c.astype(str).fillna("").to_numpy() for c in (a, b))
            same = x == y
        if not same.all():
            yield step, str(feature), float(1 - same.mean())
