import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import settings

import ehrbook as eb

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=30, database=None
)
settings.load_profile("seeded")

ROOT = Path(__file__).parent.parent


@pytest.fixture(scope="session")
def public_data():
    """The folder of public data sets, which are not part of the project."""
    folder = ROOT / os.environ.get("EHRBOOK_TEST_DATA", "../shared/data")
    if not folder.is_dir():
        pytest.skip("no public data: point EHRBOOK_TEST_DATA at the folder")
    return folder.resolve()


@pytest.fixture(scope="session")
def omop_tiny():
    """Seven invented patients, each a trap; see the README beside them."""
    return ROOT / "tests" / "cases" / "omop-tiny"


def toy_records(n=240, seed=0):
    """Stays that last longer the sicker the patient, which codes and a lab betray."""
    rng = np.random.default_rng(seed)
    sick = rng.random(n)
    day = pd.Timedelta(days=1)
    admitted = pd.Timestamp("2020-01-01 08:00") + rng.integers(0, 99, n) * day
    days = 2 + np.round(8 * sick).astype(int)
    stays = pd.DataFrame(
        {
            "stay_id": np.arange(n) + 1000,
            "patient_id": np.arange(n),
            "admitted_at": admitted,
            "discharged_at": admitted + (days + 0.5) * day,
            "died": sick > 0.8,
            "age": rng.integers(20, 90, n),
            "sex": rng.choice(["female", "male"], n),
        }
    )
    rows = []
    for stay, start, length in zip(stays.stay_id, admitted, days, strict=True):
        if rng.random() < 0.5:
            rows.append((stay, "risk_factor", "diabetes", np.nan, start + day / 24))
        for d in range(length):
            at, left = start + (d + 0.25) * day, length - d
            theme = "severe" if left > 4 else "mild"
            for k in rng.choice(8, rng.integers(3, 7), replace=False):
                family = "drug" if k % 2 else "procedure"
                rows.append((stay, family, f"{theme}{k}", np.nan, at))
            rows.append((stay, "measurement", "crp", left + rng.normal(), at))
    columns = ["stay_id", "family", "code", "value", "occurred_at"]
    events = pd.DataFrame(rows, columns=columns)
    return eb.Records(stays, events.assign(known_at=events.occurred_at))


@pytest.fixture(scope="session")
def toy():
    return toy_records()


@pytest.fixture(scope="session")
def toy_split(toy):
    return eb.split_patients(toy)


@pytest.fixture(scope="session")
def toy_parts(toy, toy_split):
    """Training, validation and test samples of an easy task."""
    return eb.make_samples(toy).split(toy_split)
