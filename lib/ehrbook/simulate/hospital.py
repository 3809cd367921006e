"""`simulate_hospital`: a hospital's OMOP export, with its truth kept apart."""

import os
from contextlib import closing
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pandas as pd

from ..checks import check_choice, check_number, check_seed
from ..progress import progress
from . import visits
from .care import make_events
from .catalog import LOCAL, catalog
from .cdm import Writer
from .census import draw_census
from .course import Paths, stream
from .dials import Dials, chosen_codes, soil, still_open, unrelate
from .export import EventWriter, write_note_rows, write_source
from .folder import as_folder, replacing
from .notes import write_notes
from .truth import Truth

_STAYS_AT_ONCE = 4000


def simulate_hospital(
    folder: str | os.PathLike[str],
    seed: int = 0,
    scale: float = 1.0,
    *,
    relatedness: float = 1.0,
    file_format: str = "parquet",
    billing_at_admission: float = 0.9,
    date_only: float = 0.02,
    missing_visit_ids: float = 0.05,
    unmapped_codes: float = 0.02,
    mixed_units: float = 0.3,
    open_stays: float = 1.0,
) -> Path:
    """Write a synthetic hospital's records as OMOP CDM 5.4 tables.

    `load_truth` reads the hidden states behind them. No dial changes those states,
    so two runs that differ in a dial have the same patients and the same outcomes.

    Args:
        folder: Where to write. It must be new, empty, or hold only an untouched
            earlier simulation, which is replaced once the new one is complete.
        seed: The same seed and settings give the same tables.
        scale: Size, from 0.001 to 100. At 1 the cohorts are those of the TransMED
            paper: 1,701 stays with COVID-19 and 9,348 with older lung diseases.
        relatedness: The share of codes that mean the same in the older diseases as
            in COVID-19. The rest are dealt out at random among the older stays,
            which keeps their counts. The COVID-19 stays never change. The default
            scrambles nothing, since the diseases already differ in their course
            and treatment, and a scrambled record no longer reads like a real one.
        file_format: "parquet" or "csv".
        billing_at_admission: Share of stays whose billing codes, which are written
            after discharge, are stamped with the time of admission.
        date_only: Share of events that have a date but no time.
        missing_visit_ids: Share of events that have no visit id.
        unmapped_codes: Share of the invented codes that are written as concept 0,
            with a source value.
        mixed_units: Share of stays before 2020 that have creatinine, glucose,
            C-reactive protein and temperature in other units.
        open_stays: Share of the stays under way on 19 March 2021 that are exported
            as they stood then. The others are followed to their end.

    Returns:
        The folder.
    """
    folder = as_folder(folder)
    seed, scale = check_seed(seed), check_number("scale", scale, 0.001, 100)
    check_choice("file_format", file_format, ["parquet", "csv"])
    dials = Dials(
        relatedness,
        billing_at_admission,
        date_only,
        missing_visit_ids,
        unmapped_codes,
        mixed_units,
        open_stays,
    )
    settings = {"seed": seed, "scale": scale, "file_format": file_format}
    with replacing(folder, settings | asdict(dials)) as new:
        stays, paths = draw_census(seed, scale)
        Truth.of(stays, paths).save(new)
        stays["open"] = still_open(stays, dials.open_stays, seed)
        stays = visits.plan_visits(stays, stream(seed, "visits"))
        with closing(Writer(new, file_format)) as writer:
            visits.write_people(writer, stays)
            visits.write_visits(writer, stays, paths)
            _write_stays(writer, stays, paths, dials, seed)
            write_source(writer)
    return folder


def _write_stays(
    writer: Writer, stays: pd.DataFrame, paths: Paths, dials: Dials, seed: int
) -> None:
    """Events and notes, a batch of stays at a time, in order of admission."""
    unrelated = chosen_codes(1 - dials.relatedness, seed, "unrelated codes")
    unmapped = chosen_codes(dials.unmapped_codes, seed, "unmapped")
    invented = catalog().codes.concept_id.to_numpy() > LOCAL
    tables = EventWriter(writer, unmapped & invented)
    tables.append(visits.before_admission(stays))
    spells, stays = paths.spells("ventilated"), stays.sort_values("stay_id")
    for first in progress(range(0, len(stays), _STAYS_AT_ONCE), "Simulating stays"):
        batch = stays.iloc[first : first + _STAYS_AT_ONCE]
        rng = stream(seed, "care", first)
        events = make_events(batch, paths, spells, rng)
        events = unrelate(events, batch, unrelated, stream(seed, "unrelate", first))
        events = soil(events, batch, dials, stream(seed, "dirt", first))
        events = events.iloc[
            np.argsort((events.row * 2**32 + events.time).to_numpy(), kind="stable")
        ]
        row, time = events.row.to_numpy(), events.time.to_numpy()
        visit = np.where(events.no_visit, 0, visits.visit_at(batch, row, time))
        person = batch.patient_id.to_numpy()[row]
        tables.append(events.assign(person=person, visit=visit, result=0))

        arrival = paths.row_at(batch.index.to_numpy(), np.zeros(len(batch), np.int64))
        seen = batch.assign(lungs=paths.levels(arrival)["lungs"])
        texts = write_notes(seen, int(rng.integers(2**31)))
        signed = batch.start + rng.integers(60, 10 * 60, len(batch))
        write_note_rows(writer, batch, texts, np.minimum(signed, batch.end).to_numpy())
    tables.write_vocabulary()
