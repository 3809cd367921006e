"""Plain tables, MEDS, and the order of events."""

import json

import meds
import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

import ehrbook as eb
from ehrbook.sources.events import EventTable

T = pd.Timestamp
STAYS = """Stay ID;Patient ID;admitted_at;discharged_at;died;AGE;ward;Outcome
    b;007;13.03.2020 10:00;15.03.2020 10:00;no;61,5;3;moved
    c;007;15.03.2020 10:00;17.03.2020 10:00;yes;62;ICU;dead
    a;7;01.03.2020 10:00;;;NA;4;"""
EVENTS = """stay_id,patient_id,code,value,unit,occurred_at,billed
    c,,Na,140,mmol/L,2020-03-16 08:00,0
    ,007,Ventilation,,,2020-03-14,0
    b,007,J96,,,2020-03-13 10:00,1
    a,7,CRP,high,,2020-03-02 08:00,
    a,7,CRP,5,,2020-02-02 08:00,
    z,,CRP,5,,2020-03-02 08:00,"""


@pytest.fixture
def files(save):
    folder = save({"stays": STAYS, "events": EVENTS})
    return folder / "stays.csv", folder / "events.csv"


def test_two_tables_with_text_ids(files, counted):
    records = eb.read_tables(*files, labels=["outcome"], outcomes={"lab": ["c*"]})
    assert records.stays.fillna({"age": -1}).values.tolist() == [
        ["b", "007", T("2020-03-13 10:00"), T("2020-03-17 10:00"), True, 61.5, "3"],
        ["a", "7", T("2020-03-01 10:00"), pd.NaT, False, -1, "4"],
    ]
    assert records.static_columns == ["age", "ward"]
    assert records.labels.outcome.dropna().to_dict() == {"b": "dead"}
    assert records.events[["stay_id", "code", "known_at"]].values.tolist() == [
        ["b", "J96", T("2020-03-17 10:00")],
        ["b", "Ventilation", T("2020-03-15")],
        ["b", "Na", T("2020-03-16 08:00")],
        ["a", "CRP", T("2020-03-02 08:00")],
    ]
    assert records.outcomes == {"ventilation": {"Ventilation"}, "lab": {"CRP"}}
    for reason in ("in no stay", "no known id", "not a number", "touches", "died is"):
        assert counted(records, reason) == 1


def test_a_column_named_like_an_outcome_is_no_input_unless_listed(files):
    with pytest.raises(eb.InputError, match="Outcome are not known at admission"):
        eb.read_tables(*files)
    assert eb.read_tables(*files, features=["age"]).static_columns == ["age"]
    with pytest.raises(eb.InputError, match="Did you mean 'Outcome'"):
        eb.read_tables(*files, labels=["outcom"])


def test_records_come_back_from_their_own_tables(tiny, save):
    folder = save({"stays": tiny.stays, "events": tiny.events})
    for given_as in [
        (tiny.stays, tiny.events),
        (folder / "stays.csv", folder / "events.csv"),
    ]:
        again = eb.read_tables(*given_as)
        assert_frame_equal(again.stays, tiny.stays)
        assert_frame_equal(again.events, tiny.events)


def test_a_given_known_at_can_only_delay(tiny):
    events = pd.DataFrame(
        {
            "stay_id": 101,
            "code": list("abcd"),
            "occurred_at": "2020-03-02 08:00",
            "known_at": ["2020-03-02 09:00", "2020-03-01 20:00", "2020-03-04", None],
        }
    )
    known_at = eb.read_tables(tiny.stays, events).events.known_at
    assert list(known_at) == [
        T("2020-03-02 09:00"),
        T("2020-03-02 08:00"),
        T("2020-03-05"),
        pd.NaT,
    ]


def test_categories_in_another_letter_case_are_one(counted):
    columns = {"Sex": ["M", "male", "f"], "ward": ["ICU", "icu", "ICU"]}
    records = eb.read_tables(pd.DataFrame(columns))
    assert list(records.stays.sex) == ["male", "male", "female"]
    assert set(records.stays.ward) == {"ICU"}
    assert counted(records, "another spelling of ward") == 1


def test_a_table_of_stays_alone():
    frame = pd.DataFrame(
        {
            "tau": [1.5, np.nan, 1.5],
            "site": ["1", "2", "1"],
            "apoe": [True, False, True],
            "impaired": [1, 0, 1],
        }
    )
    records = eb.read_tables(frame, labels="impaired")
    assert records.stays[["site", "apoe"]].values.tolist() == [
        ["1", 1],
        ["2", 0],
        ["1", 1],
    ]
    assert list(eb.make_samples(records, "impaired", history=0).index.label) == [
        1,
        0,
        1,
    ]


@pytest.mark.parametrize(
    ("stays", "events", "message"),
    [
        ({"stay_id": [1, 1], "age": [3, 4]}, None, "one stay_id to rows that differ"),
        ({"stay_id": [2.0**53]}, None, "row 1: stay_id .* rounded"),
        ({"age": [*map(str, range(30)), ">89"]}, None, "row 31: age is not a number"),
        (
            {"a": [1.5, 2.5], "b": ["x", "y"], "born": ["1950-01-01"] * 2},
            None,
            "born holds dates",
        ),
        ({"a": [1, 2], "b": ["2", "1,210"]}, None, "row 2: b could be read"),
        ({}, None, "stays has no columns"),
        ({"stay_id": [1]}, {"stay_id": [1]}, "stays has no column admitted_at"),
        (
            {"stay_id": ["007"], "admitted_at": ["2020-01-01"]},
            {"stay_id": [7], "code": ["a"], "time": ["2020-01-01"]},
            "No id in events",
        ),
    ],
)
def test_refusals(stays, events, message):
    with pytest.raises(eb.InputError, match=message):
        eb.read_tables(pd.DataFrame(stays), events and pd.DataFrame(events))


@given(
    st.lists(
        st.tuples(
            st.integers(0, 2),
            st.sampled_from([-(10**6), 0, 1, 10**6, 10**13]),
            st.sampled_from("cab"),
            st.integers(0, 2),
        ),
        max_size=12,
    )
)
def test_events_are_sorted_by_stay_time_code_and_value(rows):
    table = EventTable()
    for stay, micros, code, value in rows:
        time = np.array([micros], "datetime64[us]")
        table.add(np.array([stay]), "lab", code, time, time, value)
    events = table.to_frame(pd.Series([0, 1, 2]))
    found = zip(
        events.stay_id,
        events.occurred_at.astype("int64"),
        events.code,
        events.value,
        strict=True,
    )
    assert list(found) == sorted(rows)


def test_written_meds_passes_its_schemas_and_reads_back(
    files, tiny, tmp_path, assert_same
):
    with_text_ids = eb.read_tables(*files, labels=["Outcome"])
    nobody = tiny.select([])
    for i, records in enumerate([with_text_ids, tiny, nobody]):
        split = eb.split_patients(tiny) if records is tiny else None
        folder = eb.write_meds(records, tmp_path / f"meds{i}", split)
        data = pq.read_table(folder / "data" / "0.parquet")
        meds.DataSchema.validate(data)
        meds.CodeMetadataSchema.validate(
            codes := pq.read_table(folder / meds.code_metadata_filepath)
        )
        meds.DatasetMetadataSchema.validate(
            json.loads((folder / meds.dataset_metadata_filepath).read_text())
        )
        assert set(codes["code"].to_pylist()) == set(data["code"].to_pylist())
        again = eb.read_meds(folder)
        assert len(again.stays) == len(records.stays)
        if len(records.stays):
            assert_same(again, records, counts=False)
    assert_frame_equal(eb.read_meds(tmp_path / "meds0").labels, with_text_ids.labels)
    meds.SubjectSplitSchema.validate(
        pq.read_table(tmp_path / "meds1" / meds.subject_splits_filepath)
    )
    rows = pd.read_parquet(tmp_path / "meds1" / "data").set_index("code")
    assert rows.time["condition//319049"] == T("2020-03-08 09:00")
    with pytest.raises(eb.InputError, match="not empty"):
        eb.write_meds(tiny, tmp_path / "meds0")


def test_meds_from_another_tool(tmp_path, counted):
    rows = [
        (1, None, "GENDER//F", None),
        (1, None, "DISCHARGE_STATUS//DEAD", None),
        (1, "1950-06-01", "MEDS_BIRTH", None),
        (1, "2020-03-01 10:00", "HOSPITAL_ADMISSION//URGENT", None),
        (1, "2020-03-01 10:00", "DIAGNOSIS//ICD//10//J96", None),
        (1, "2020-03-02 08:00", "LAB//1//mg", 0.7),
        (1, "2020-03-03 10:00", "HOSPITAL_DISCHARGE//WARD", None),
        (1, "2020-03-03 10:00", "HOSPITAL_ADMISSION//URGENT", None),
        (1, "2020-03-04 09:00", "ICU_ADMISSION//MICU", None),
        (1, "2020-03-05", "MEDS_DEATH", None),
        (1, "2020-03-05 10:00", "HOSPITAL_DISCHARGE//UNK", None),
        (2, "2020-01-05 10:00", "HOSPITAL_DISCHARGE//HOME", None),
        (2, "2020-03-05 10:00", "HOSPITAL_ADMISSION//URGENT", None),
    ]
    frame = pd.DataFrame(rows, columns=["subject_id", "time", "code", "numeric_value"])
    frame = frame.assign(time=pd.to_datetime(frame.time, format="ISO8601"))
    (tmp_path / "data" / "train").mkdir(parents=True)
    frame.astype({"numeric_value": "float32"}).to_parquet(
        tmp_path / "data" / "train" / "0.parquet"
    )
    records = eb.read_meds(tmp_path)
    assert records.stays.iloc[0].tolist() == [
        *(1, 1, T("2020-03-01 10:00"), T("2020-03-05 10:00"), True, 69, "female")
    ]
    assert records.stays.discharged_at.isna().tolist() == [False, True]
    assert list(records.events.family) == ["condition", "measurement", "visit_detail"]
    assert records.events.known_at[0] == T("2020-03-05 10:00")
    assert records.events.value[1] == 0.7
    assert records.outcomes == {"icu": {"ICU_ADMISSION//MICU"}}
    assert counted(records, "no admission") == counted(records, "tells an outcome") == 1
    with pytest.raises(eb.InputError, match="marks an admission"):
        eb.read_meds(tmp_path, admission=["ADMIT"])


def test_public_tables(public_data):
    clinic = eb.read_tables(
        public_data / "alzheimer-csf" / "ad_data.csv", labels=["Class"]
    )
    assert (len(clinic.stays), len(clinic.static_columns)) == (333, 130)
    mimic = eb.read_meds(public_data / "mimic-iv-demo-meds")
    assert (mimic.attrition.stays[0], mimic.stays.died.sum()) == (275, 15)
