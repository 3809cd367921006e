import shutil

import pandas as pd
import pytest

import ehrbook as eb

HOUR = pd.Timedelta(hours=1)
FIRST = """Time,Parameter,Value
00:00,RecordID,10
00:00,Age,54
00:00,Gender,0
00:00,Height,-1
00:00,ICUType,4
00:00,Weight,70
00:07,pH,735
01:00,,3

24:00,HR,1.2e+02
30:00,MechVent,1
48:00,Weight,72
"""
OUTCOMES = """RecordID,SAPS-I,SOFA,Length_of_stay,Survival,In-hospital_death
10,6,1,2,2,1
11,6,1,-1,-1,0
"""
HEADER = "HR|Lactate|Age|Gender|Unit1|Unit2|HospAdmTime|ICULOS|SepsisLabel\n"


@pytest.fixture
def challenge(tmp_path):
    for letter, files in {
        "a": {10: FIRST, 11: "Time,Parameter,Value\r\n00:00,Age,80"},
        "c": {30: FIRST},
    }.items():
        (folder := tmp_path / f"set-{letter}").mkdir()
        for number, text in files.items():
            (folder / f"{number}.txt").write_text(text)
    (tmp_path / "Outcomes-a.txt").write_text(OUTCOMES)
    return tmp_path


def test_2012(challenge, counted):
    records = eb.read_physionet2012(challenge, sets="a")
    stays, events = records.stays, records.events
    assert stays.loc[0, ["age", "sex", "weight", "icu_type"]].tolist() == [
        54,
        "female",
        70,
        "surgical",
    ]
    assert records.static_columns == ["age", "sex", "height", "weight", "icu_type"]
    assert list(events.code) == ["Weight", "pH", "HR", "MechVent", "Weight"]
    assert list(events.family[2:4]) == ["measurement", "treatment"]
    assert events.value.fillna(-1).tolist() == [70, -1, 120, 1, 72]
    assert events.known_at[2] == stays.admitted_at[0] + 24 * HOUR
    assert stays.discharged_at.isna().tolist() == [False, True]
    assert counted(records, "just after hour 48") == counted(records, "impossible") == 1
    samples = eb.make_samples(
        records, "mortality", history=48, window_hours=1, first_only=True
    )
    assert list(samples.index.label) == [1, 0]


@pytest.mark.parametrize("form", ["gztar", "zip"])
def test_archives_and_a_set_without_labels(challenge, assert_same, form):
    unpacked = eb.read_physionet2012(challenge)
    assert unpacked.labels.fillna(-1).values.tolist() == [["a", 1], ["a", 0], ["c", -1]]
    for name in ("set-a", "set-c"):
        archive = shutil.make_archive(challenge / name, form, challenge, name)
        shutil.rmtree(challenge / name)
    assert_same(eb.read_physionet2012(challenge), unpacked)
    with open(archive, "r+b") as file:
        file.truncate(150)
    with pytest.raises(eb.InputError, match="damaged"):
        eb.read_physionet2012(challenge)


@pytest.mark.parametrize("line", ["7 am,HR,80", "07:00,HR,fast", "07:00,HR"])
def test_a_bad_line_is_placed(challenge, line):
    (challenge / "set-a" / "11.txt").write_text(
        f"Time,Parameter,Value\n00:00,Age,80\n{line}\n"
    )
    with pytest.raises(eb.InputError, match="set-a, file 2 in order of name, line 3"):
        eb.read_physionet2012(challenge)


def test_a_set_that_is_not_there(challenge):
    with pytest.raises(eb.InputError, match="sets='b' is not one of a, c"):
        eb.read_physionet2012(challenge, sets=["a", "b"])


def test_2019(tmp_path):
    (folder := tmp_path / "training_setB").mkdir()
    for number, flagged in [(1, 99), (2, 5), (3, 0)]:
        rows = [
            f"{60 + h}|NaN|70|1|0|1|-2.5|{h}|{int(h >= flagged)}" for h in range(3, 15)
        ]
        (folder / f"p10000{number}.psv").write_text(HEADER + "\n".join(rows))
    records = eb.read_physionet2019(tmp_path)
    start = records.stays.admitted_at[0]
    assert records.stays.loc[0, records.static_columns].tolist() == [
        70,
        "male",
        "surgical",
        2.5,
    ]
    assert list(records.labels.septic) == [0, 1, 1]
    assert records.stays.discharged_at.isna().tolist() == [False, True, True]
    onsets = records.events.query("code == 'sepsis'")
    assert list((onsets.occurred_at - start) / HOUR) == [11, 2]
    samples = eb.make_samples(
        records,
        "sepsis",
        history=4,
        window_hours=1,
        lookahead_days=0.5,
        first_only=True,
    )
    assert list(samples.index.label) == [0, 1]
    assert list(samples.inputs(1).value) == [63, 64]


def test_the_real_2012_set(public_data):
    records = eb.read_physionet2012(public_data / "physionet-2012", sets="b")
    assert (len(records.stays), records.labels.mortality.sum()) == (4000, 568)
    length = records.stays.discharged_at - records.stays.admitted_at
    assert length.min() > 48 * HOUR
