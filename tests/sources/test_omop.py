"""OMOP's conventions and the time rules, against answers worked out by hand."""

import zipfile

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ehrbook as eb

T = pd.Timestamp
ALL_FIVE = [9201, 262, 8870, 581385, 8883]
PERSON = "person_id,year_of_birth,month_of_birth,day_of_birth\n1,2002,3,2\n2,1950,,"
VISITS = (
    "visit_occurrence_id,person_id,visit_concept_id,visit_start_datetime,"
    "visit_end_datetime,visit_type_concept_id,discharge_to_concept_id\n"
)
ONE_STAY = VISITS + "1,1,9201,2020-03-01 15:00,2020-03-05 10:00,,"


@pytest.fixture
def read(save):
    def read(cohort="inpatient", visits=ONE_STAY, **tables):
        folder = save({"person": PERSON, "visit_occurrence": visits} | tables)
        return eb.read_omop(folder, cohort)

    return read


def test_the_tiny_cohorts(omop_tiny, tiny):
    assert set(tiny.stays.stay_id) == {101, 201, 301, 401, 501, 701}
    assert set(eb.read_omop(omop_tiny, "covid").stays.stay_id) == {101, 201}
    assert set(eb.read_omop(omop_tiny, "srd").stays.stay_id) == {301, 701}
    assert list(tiny.attrition.stays) == [9, 8, 7, 6]
    assert list(tiny.attrition.patients) == [7, 7, 7, 6]


def test_the_tiny_stays(tiny):
    stays = tiny.stays.set_index("stay_id")
    assert stays.patient_id[101] == 2**53 + 1
    assert stays.patient_id[201] == 2**53
    assert stays.discharged_at[201] - stays.admitted_at[201] == pd.Timedelta("5D 1h")
    assert list(stays.index[stays.died]) == [301]
    assert list(stays.index[stays.discharged_at.isna()]) == [401]
    statics = stays.loc[201, tiny.static_columns].to_dict()
    assert statics == {
        "age": 45,
        "sex": "female",
        "race": "Black",
        "ethnicity": "Hispanic",
    }


def test_the_tiny_events(tiny, counted):
    events = tiny.events.set_index(tiny.events.code.astype(str))
    times = events[["occurred_at", "known_at"]]
    assert list(times.loc["319049"]) == [T("2020-03-01 15:00"), T("2020-03-08 09:00")]
    assert list(times.loc["2000000102"]) == [T("2019-02-12"), T("2019-02-13")]
    assert list(events.index[events.billed]) == ["319049"]
    assert events.stay_id["2000000101"] == 101
    assert events.stay_id["source:LOCAL-77"] == 701
    assert len(events) + counted(tiny, "in no stay") == 6 + 3 + 8 + 2


def test_order_of_rows_changes_nothing(tables, save, tiny, assert_same):
    assert_same(eb.read_omop(save({k: v[::-1] for k, v in tables.items()})), tiny)


@settings(max_examples=8)
@given(
    st.lists(st.tuples(st.integers(0, 12), st.integers(0, 4)), min_size=1, max_size=6)
)
def test_visits_merge_as_a_sweep_would(tmp_path_factory, spans):
    hour = [T("2020-01-01 01:00") + pd.Timedelta(hours=h) for h in range(17)]
    expected = []
    for start, visit, end in sorted((a, i, a + n) for i, (a, n) in enumerate(spans)):
        if expected and hour[start] <= expected[-1][2]:
            expected[-1][2] = max(expected[-1][2], hour[end])
        else:
            expected.append([visit, hour[start], hour[end]])
    folder = tmp_path_factory.mktemp("sweep")
    rows = [f"{i},1,9201,{hour[a]},{hour[a + n]},," for i, (a, n) in enumerate(spans)]
    (folder / "visit_occurrence.csv").write_text(VISITS + "\n".join(rows))
    (folder / "person.csv").write_text(PERSON)
    stays = eb.read_omop(folder, eb.Cohort(min_hours=0)).stays
    assert (
        stays[["stay_id", "admitted_at", "discharged_at"]].values.tolist() == expected
    )


def test_open_stays_and_deaths(read, counted):
    records = read(
        visits=VISITS
        + """1,1,9201,2015-01-01 10:00,,,
        2,1,9201,2020-03-01 10:00,2020-03-09 10:00,32220,
        3,2,9201,2020-03-01 10:00,9999-12-31,,
        4,3,9201,2020-03-01 10:00,2020-03-03 10:00,,4216643
        5,4,9201,2020-03-01 10:00,2020-03-03 10:00,,
        6,5,9201,2020-03-01 10:00,2020-03-03 10:00,,
        7,6,9201,2020-03-05 10:00,2020-03-03 10:00,,
        8,7,9201,,2020-03-03 10:00,,""",
        death="""person_id,death_date,death_datetime
        2,2020-03-04,2020-03-04 06:00
        4,2020-03-03,
        5,2020-03-03,2020-03-03 22:00""",
    )
    stays = records.stays.set_index("stay_id")
    assert list(stays.index) == [1, 2, 3, 4, 5, 6]
    assert list(stays.index[stays.discharged_at.isna()]) == [1, 2]
    assert list(stays.index[stays.died]) == [3, 4, 5]
    assert stays.discharged_at[3] == T("2020-03-04 06:00")
    assert counted(records, "ends before") == counted(records, "no id") == 1
    assert counted(records, "not in person") == 3


def test_age_counts_birthdays(read):
    assert list(read().stays.age) == [17]
    later = ONE_STAY.replace("03-01", "03-02")
    assert list(read(visits=later).stays.age) == [18]


def test_stamps(read, counted):
    records = read(
        drug_exposure="""person_id,drug_concept_id,drug_exposure_start_date,drug_exposure_start_datetime
        1,1,2020-03-01,
        1,2,2020-03-02,2020-03-02 00:00:00
        1,3,2020-03-02,1970-01-01 08:00:00
        1,4,2020-03-02,2020-03-03 02:00:00
        1,5,2020-03-05,2020-03-05 10:00:00
        1,6,2020-03-01,2020-03-01 14:59:59
        1,7,2020-03-05,2020-03-05 10:00:01
        1,8,,"""
    )
    assert records.events[["code", "occurred_at", "known_at"]].values.tolist() == [
        ["1", T("2020-03-01"), T("2020-03-02")],
        ["2", T("2020-03-02"), T("2020-03-03")],
        ["3", T("2020-03-02"), T("2020-03-03")],
        ["4", T("2020-03-02"), T("2020-03-03 02:00")],
        ["5", T("2020-03-05 10:00"), T("2020-03-05 10:00")],
    ]
    assert counted(records, "contradicts") == counted(records, "in no stay") == 2
    assert counted(records, "no patient or no date") == 1


def test_a_date_joins_one_stay_and_an_untimed_discharge_keeps_its_day(read):
    records = read(
        visits=ONE_STAY + "\n2,1,9201,2020-03-05 20:00,2020-03-08,,",
        drug_exposure="""person_id,drug_concept_id,drug_exposure_start_datetime
        1,1,2020-03-05
        1,2,2020-03-08 09:00""",
    )
    assert list(records.events.stay_id) == [2, 2]


def test_codes_that_sum_up_a_stay_are_known_at_discharge(read):
    records = read(
        condition_occurrence="""person_id,condition_concept_id,condition_start_datetime,condition_end_datetime,condition_type_concept_id,condition_status_concept_id
        1,1,2020-03-01 15:00,,32817,
        1,2,2020-03-02 09:00,,32020,
        1,11,2020-03-02 09:00,,32855,
        1,12,2020-03-02 09:00,,38000200,
        1,13,2020-03-02 09:00,,32817,32896
        1,14,2020-03-01 15:00,,32020,
        1,15,2020-03-01 15:00,2020-03-05 10:00,32817,""",
        procedure_occurrence="""person_id,procedure_concept_id,procedure_datetime,procedure_type_concept_id
        1,2788038,2020-03-02 09:00,32817""",
    )
    events = records.events
    late = events.known_at == T("2020-03-05 10:00")
    assert set(events.code[~late]) == {"1", "2"}
    assert set(events.code[events.billed]) == {"11", "12", "13", "14", "15"}


def test_a_bill_in_an_open_stay_is_not_known_yet(read):
    records = read(
        visits=VISITS + "1,1,9201,2020-03-01 15:00,,,",
        procedure_occurrence="""person_id,procedure_concept_id,procedure_date,procedure_type_concept_id
        1,5,2020-03-02,32821""",
    )
    assert list(records.events.known_at.isna()) == [True]


def test_outcomes_follow_the_hierarchy_and_every_table(read):
    records = read(
        eb.Cohort(outcomes={"dialysis": {"ids": [90], "exclude": [92]}}),
        visits=ONE_STAY.replace("9201", "8717"),
        concept_ancestor="""ancestor_concept_id,descendant_concept_id
        9201,8717
        4097246,71
        4097246,72
        4177224,72
        4202832,73
        90,91
        90,92""",
        concept='concept_id\tconcept_name\n4097216\t"ET" tube\n91\tUnused',
        device_exposure="person_id,device_concept_id,device_exposure_start_date\n1,4097216,2020-03-03",
        visit_detail="person_id,visit_detail_concept_id,visit_detail_start_date\n1,32037,2020-03-02",
    )
    assert list(records.events.family) == ["visit_detail", "device"]
    assert records.outcomes["dialysis"] == {"90", "91"}
    assert "32037" in records.outcomes["icu"]
    assert records.outcomes["ventilation"] & {"71", "72", "73", "4097216"} == {
        "71",
        "4097216",
    }
    assert records.names == {"4097216": '"ET" tube'}


def test_units_stay_apart_and_text_is_no_value(read, counted):
    records = read(
        measurement="""person_id,measurement_concept_id,measurement_datetime,value_as_number,unit_concept_id,unit_source_value,measurement_source_value
        1,3,2020-03-02 01:00,1.1,8840,mg/dL,
        1,3,2020-03-02 02:00,97,0,umol/L,
        1,3,2020-03-02 03:00,<5,NA,NA,
        1,0,2020-03-02 04:00,140,,,NA"""
    )
    assert list(records.events.unit) == ["8840", "source:umol/L", "", ""]
    assert records.events.value.fillna(-1).tolist() == [1.1, 97, -1, 140]
    assert records.events.code.iloc[-1] == "source:NA"
    assert counted(records, "not a number") == 1


def test_only_admission_notes_give_risk_factors(read, counted):
    records = read(
        note="""person_id,note_datetime,note_type_concept_id,note_title,note_text
        1,2020-03-01 16:00,32819,,"PMH: HTN, obesity.
        Denies smoking."
        1,2020-03-02 00:00,32817,H&P,Type 2 diabetes
        1,2020-03-01 15:00,32824,Admission and discharge,CAD
        1,2020-03-03 09:00,32817,Progress,CAD"""
    )
    assert records.events[["family", "code", "known_at"]].values.tolist() == [
        ["risk_factor", "hypertension", T("2020-03-01 16:00")],
        ["risk_factor", "obesity", T("2020-03-01 16:00")],
        ["risk_factor", "diabetes", T("2020-03-03")],
    ]
    assert counted(records, "not an admission note") == 2


@pytest.mark.parametrize(
    ("tested", "stays"),
    [
        ("2020-02-16 15:00", 1),
        ("2020-02-16 14:59", 0),
        ("2020-02-16", 1),
        ("2020-03-01 15:01", 0),
    ],
)
def test_the_covid_window(read, tested, stays):
    records = read(
        "covid",
        visits=ONE_STAY.replace("1,1,", "1,2,"),
        measurement=f"person_id,measurement_concept_id,measurement_datetime,value_as_concept_id\n2,706163,{tested},9191",
    )
    assert len(records.stays) == stays


def test_an_empty_cohort_explains_itself(read):
    records = read("srd")
    assert records.stays.empty and records.events.empty
    note = records.attrition.query("stays == 0").note.iloc[0]
    assert "No stay passes" in note and "no condition_occurrence table" in note
    assert read(visits=VISITS).attrition.note[1] == "visit_occurrence is empty."


def test_a_cohort_from_yaml(omop_tiny, tmp_path):
    (tmp_path / "old.yml").write_text("""
min_age: 60
admitted_until: 2020-05-01
include:
  CRP or flu:
    - {family: measurement, concepts: [3020460], to_day: 1}
    - {concepts: 4266367}
    - {concepts: 255848}
exclude:
  Tested before: {family: measurement, concepts: [706163], from_day: -30, to_day: -15}
outcomes:
  steroid: [2000000101]
""")
    records = eb.read_omop(omop_tiny, str(tmp_path / "old.yml"))
    assert set(records.stays.stay_id) == {101, 701}
    assert list(records.attrition.removed[-4:]) == [2, 1, 0, 1]
    assert records.outcomes["steroid"] == {"2000000101"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("minage: 3", "Did you mean 'min_age'"),
        ("min_age: 3\nmin_age: 4", "appears twice"),
        ("min_age: 9\nmax_age: 4", "max_age=4 is out of range"),
        ("admitted_from: 01/02/2020", "date like"),
        ("include: {a: {concepts: ['1) OR (1']}}", "must be a number"),
        ("include: {a: {concepts: 1, family: drugs}}", "Did you mean 'drug'"),
        ("include: {a: {concepts: 1, from_day: 2, to_day: 1}}", "to_day=1"),
        ("include: [{concepts: 1}]", "give each entry a name"),
        ("include: {a: {family: drug}}", "at least one concept"),
        ("cohort_id: 3", "has no table cohort"),
        ("- a", "must hold lines"),
        ("a: [", "line 1"),
    ],
)
def test_a_bad_cohort_file_is_refused(omop_tiny, tmp_path, text, message):
    (tmp_path / "c.yaml").write_text(text)
    with pytest.raises(eb.InputError, match=message):
        eb.read_omop(omop_tiny, tmp_path / "c.yaml")


def test_the_simulated_cohorts_and_risk_factors_are_the_true_ones(tmp_path):
    folder = eb.simulate_hospital(tmp_path, seed=3, scale=0.03)
    truth = eb.load_truth(folder).stays.set_index("stay_id")
    for cohort in ("covid", "srd"):
        records = eb.read_omop(folder, cohort)
        assert set(records.stays.stay_id) == set(truth.index[truth.group == cohort])
    flags = records.events.query("family == 'risk_factor'")
    has = truth.loc[records.stays.stay_id, sorted(set(flags.code))].stack()
    true, found = set(has.index[has]), set(zip(flags.stay_id, flags.code, strict=True))
    assert 2 * len(true & found) / (len(true) + len(found)) > 0.97


def test_the_mimic_demo(public_data):
    folder = public_data / "mimic-iv-demo-omop"
    default = eb.read_omop(folder)
    assert default.attrition[["stays", "patients"]].iloc[-1].tolist() == [50, 41]
    assert "visit_concepts=[262, 9201, 8870, 581385, 8883]" in default.attrition.note[1]
    wide = eb.read_omop(folder, visit_concepts=ALL_FIVE)
    assert (len(wide.stays), wide.stays.patient_id.nunique()) == (246, 100)
    assert "4177224" in set(wide.events.code) - wide.outcomes["ventilation"]


def test_synthea(public_data, tmp_path):
    with zipfile.ZipFile(public_data / "synthea27nj-omop" / "Synthea27Nj_5.4.zip") as z:
        z.extractall(tmp_path)
    assert len(eb.read_omop(tmp_path).stays) == 13
