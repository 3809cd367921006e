"""Models saved by earlier releases must still open, and give the same scores."""

from pathlib import Path

import pandas as pd
import pytest

import ehrbook as eb

SAVED = Path(__file__).parent / "format_1"
EXPECTED = pd.read_csv(SAVED / "scores.csv")


@pytest.mark.parametrize("kind", EXPECTED)
def test_format_1(kind):
    stays, events = (
        pd.read_parquet(SAVED / f"{t}.parquet") for t in ("stays", "events")
    )
    samples = eb.make_samples(eb.Records(stays, events))
    scores = eb.load_model(SAVED / kind).predict(samples).score
    assert scores.tolist() == pytest.approx(EXPECTED[kind].tolist(), abs=1e-4)


def test_every_kind_of_model_has_a_saved_example():
    public = (getattr(eb, name) for name in eb.__all__)
    kinds = {
        k.__name__ for k in public if isinstance(k, type) and issubclass(k, eb.Model)
    }
    assert kinds - {"Model"} == set(EXPECTED)
