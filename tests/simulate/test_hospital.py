import json
from pathlib import Path

import pandas as pd
import pytest

import ehrbook as eb
from ehrbook.simulate import hospital

SAMPLE = Path(__file__).parents[2] / "data" / "synthetic"
TINY = 0.001


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder): path.read_bytes() for path in files}


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    return contents(eb.simulate_hospital(tmp_path_factory.mktemp("tiny"), 1, TINY))


@pytest.fixture
def earlier(tmp_path, tiny):
    """A folder that holds an earlier simulation."""
    (tmp_path / "out" / "_truth").mkdir(parents=True)
    for name, data in tiny.items():
        (tmp_path / "out" / name).write_bytes(data)
    return tmp_path / "out"


def test_the_committed_sample_regenerates(tmp_path):
    manifest = json.loads((SAMPLE / "omop/_truth/manifest.json").read_bytes())
    eb.simulate_hospital(tmp_path, **manifest["settings"])
    made, kept = (
        {path.name: path.read_bytes() for path in folder.glob("*.csv")}
        for folder in (tmp_path, SAMPLE / "omop")
    )
    assert [name for name in made | kept if made.get(name) != kept.get(name)] == []
    made, kept = eb.load_truth(tmp_path), eb.load_truth(SAMPLE / "omop")
    pd.testing.assert_frame_equal(made.stays, kept.stays)
    pd.testing.assert_frame_equal(made.states, kept.states)
    assert sum(map(len, contents(SAMPLE).values())) < 2_000_000


def test_csv_and_parquet_read_alike(tmp_path):
    manifest = json.loads((SAMPLE / "omop/_truth/manifest.json").read_bytes())
    eb.simulate_hospital(tmp_path, **manifest["settings"] | {"file_format": "parquet"})
    a, b = (eb.read_omop(folder, "inpatient") for folder in (tmp_path, SAMPLE / "omop"))
    pd.testing.assert_frame_equal(a.stays, b.stays)
    pd.testing.assert_frame_equal(a.events, b.events)


def test_a_rerun_replaces_a_simulation_and_a_seed_fixes_the_bytes(earlier, tiny):
    assert eb.simulate_hospital(str(earlier), 2, TINY, file_format="csv") == earlier
    assert not list(earlier.glob("*.parquet"))
    eb.simulate_hospital(earlier, 1, TINY)
    assert contents(earlier) == tiny
    assert list(earlier.parent.iterdir()) == [earlier]


@pytest.mark.parametrize("name", ["notes.txt", "_truth/mine.txt", "person.parquet"])
def test_a_file_of_the_user_s_is_never_overwritten(earlier, name):
    (earlier / name).write_text("mine")
    before = contents(earlier)
    with pytest.raises(eb.InputError, match=name):
        eb.simulate_hospital(earlier, scale=TINY)
    assert contents(earlier) == before


def test_other_folders_and_files_are_refused(tmp_path, monkeypatch):
    (tmp_path / "person.csv").write_text("mine")
    for folder, cause in [
        (tmp_path, "person.csv, which is not part of an earlier simulation"),
        (tmp_path / "person.csv", "is a file"),
        (tmp_path / "person.csv" / "below", "cannot be made"),
        (None, "must be a path"),
        ("", "must be a path"),
    ]:
        with pytest.raises(eb.InputError, match=cause):
            eb.simulate_hospital(folder, scale=TINY)
    (tmp_path / "here").mkdir()
    monkeypatch.chdir(tmp_path / "here")
    with pytest.raises(eb.InputError, match="working directory"):
        eb.simulate_hospital(".", scale=TINY)
    assert contents(tmp_path) == {Path("person.csv"): b"mine"}


def test_an_interrupted_run_leaves_what_was_there(earlier, tiny, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(hospital, "make_events", interrupt)
    for folder in (earlier, earlier.parent / "new"):
        with pytest.raises(KeyboardInterrupt):
            eb.simulate_hospital(folder, 2, TINY)
    assert contents(earlier) == tiny
    assert list(earlier.parent.iterdir()) == [earlier]


def test_a_file_saved_during_the_run_survives(earlier, monkeypatch):
    monkeypatch.setattr(
        hospital, "write_source", lambda _: (earlier / "late.txt").write_text("mine")
    )
    with pytest.raises(eb.InputError, match=r"late\.txt"):
        eb.simulate_hospital(earlier, 2, TINY)
    assert (earlier / "late.txt").read_text() == "mine"


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("scale", 0),
        ("scale", 1000),
        ("scale", "1"),
        ("seed", -1),
        ("seed", 1.5),
        ("relatedness", 1.1),
        ("relatedness", float("nan")),
        ("date_only", True),
        ("open_stays", -0.1),
        ("file_format", "CSV"),
    ],
)
def test_a_bad_dial_is_named_before_anything_is_written(tmp_path, name, value):
    with pytest.raises(eb.InputError, match=name):
        eb.simulate_hospital(tmp_path / "a" / "b", **{name: value})
    assert not list(tmp_path.iterdir())
