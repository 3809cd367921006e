"""The tables against the definitions of OMOP CDM 5.4."""

import zipfile
from pathlib import PurePath

import pandas as pd
import pytest

# The columns that the published definitions declare NOT NULL, the primary key first.
REQUIRED = {
    "person": "person_id gender_concept_id year_of_birth race_concept_id "
    "ethnicity_concept_id",
    "observation_period": "observation_period_id person_id period_type_concept_id "
    "observation_period_start_date observation_period_end_date",
    "visit_occurrence": "visit_occurrence_id person_id visit_concept_id "
    "visit_start_date visit_end_date visit_type_concept_id",
    "visit_detail": "visit_detail_id person_id visit_detail_concept_id "
    "visit_detail_start_date visit_detail_end_date visit_detail_type_concept_id "
    "visit_occurrence_id",
    "condition_occurrence": "condition_occurrence_id person_id condition_concept_id "
    "condition_start_date condition_type_concept_id",
    "drug_exposure": "drug_exposure_id person_id drug_concept_id drug_type_concept_id "
    "drug_exposure_start_date drug_exposure_end_date",
    "procedure_occurrence": "procedure_occurrence_id person_id procedure_concept_id "
    "procedure_date procedure_type_concept_id",
    "measurement": "measurement_id person_id measurement_concept_id measurement_date "
    "measurement_type_concept_id",
    "death": "person_id death_date",
    "note": "note_id person_id note_date note_type_concept_id note_class_concept_id "
    "note_text encoding_concept_id language_concept_id",
    "cdm_source": "cdm_source_name cdm_source_abbreviation cdm_holder cdm_release_date "
    "source_release_date cdm_version_concept_id vocabulary_version",
    "concept": "concept_id concept_name domain_id vocabulary_id concept_class_id "
    "concept_code valid_start_date valid_end_date",
    "vocabulary": "vocabulary_id vocabulary_name vocabulary_concept_id",
    "domain": "domain_id domain_name domain_concept_id",
    "concept_class": "concept_class_id concept_class_name concept_class_concept_id",
    "concept_ancestor": "ancestor_concept_id descendant_concept_id "
    "min_levels_of_separation max_levels_of_separation",
}
KEYS = [
    "person",
    "visit_occurrence",
    "concept",
    "vocabulary",
    "domain",
    "concept_class",
]
LONGEST = {"_source_value": 50, "concept_name": 255, "concept_code": 50}


@pytest.fixture(scope="module")
def tables(small, read_table):
    assert {path.stem for path in small.glob("*.parquet")} == set(REQUIRED)
    return {table: read_table(small, table) for table in REQUIRED}


def test_columns_are_those_of_an_independent_export(tables, public_data):
    with zipfile.ZipFile(public_data / "synthea27nj-omop/Synthea27Nj_5.4.zip") as files:
        names = {PurePath(name).stem.lower(): name for name in files.namelist()}
        for table, rows in tables.items():
            theirs = pd.read_csv(files.open(names[table]), nrows=0)
            assert list(rows) == [column.lower() for column in theirs]


@pytest.mark.parametrize("table", REQUIRED)
def test_constraints_hold(tables, table):
    rows, required = tables[table], REQUIRED[table].split()
    assert len(rows) and rows[required].notna().all().all()
    assert not rows.duplicated(required[: 1 + (table == "concept_ancestor")]).any()
    for column in rows:
        values = rows[column].dropna()
        for key in KEYS:
            if column.endswith(f"{key}_id"):
                assert values.isin(tables[key][f"{key}_id"]).all(), column
        for ending, longest in LONGEST.items():
            assert not column.endswith(ending) or (values.str.len() <= longest).all()
        if column.endswith("_datetime") and column != "birth_datetime":
            dates = rows.loc[values.index, column.removesuffix("time")]
            assert (values.dt.date == dates).all()
        if column.endswith("_end_date"):
            start = rows.get(column.replace("_end_", "_start_"))
            assert values.empty or (values >= start[values.index]).all()


@pytest.mark.parametrize(
    ("table", "family", "stamp"),
    [
        ("condition_occurrence", "condition", "condition_start"),
        ("drug_exposure", "drug", "drug_exposure_start"),
        ("procedure_occurrence", "procedure", "procedure"),
        ("measurement", "measurement", "measurement"),
    ],
)
def test_events_fit_their_domain_visit_and_lifetime(tables, table, family, stamp):
    rows, date, time = tables[table], f"{stamp}_date", f"{stamp}_datetime"
    domains = tables["concept"].set_index("concept_id").domain_id
    concepts = rows[f"{family}_concept_id"]
    assert set(concepts[concepts > 0].map(domains)) == {family.title()}
    filed = rows.dropna(subset=time).merge(
        tables["visit_occurrence"], on="visit_occurrence_id"
    )
    assert (filed.person_id_x == filed.person_id_y).all()
    assert (
        filed[time].between(filed.visit_start_datetime, filed.visit_end_datetime).all()
    )
    seen = rows.merge(tables["observation_period"], on="person_id")
    period = seen.observation_period_start_date, seen.observation_period_end_date
    assert seen[date].between(*period).all()
    dead = rows.merge(tables["death"], on="person_id")
    assert (dead[date] <= dead.death_date).all()


def test_real_ids_keep_their_real_names(tables, public_data):
    real = pd.read_csv(public_data / "omop-concepts.csv")
    real = real[real.domain.isin(["Condition", "Procedure", "Measurement", "Visit"])]
    both = real.merge(tables["concept"], on="concept_id")
    assert len(both) > 25
    assert (both.concept_name_x == both.concept_name_y).all()


def test_kinds_of_pneumonia_descend_from_it(tables):
    names = tables["concept"].set_index("concept_id").concept_name
    below = tables["concept_ancestor"].query("ancestor_concept_id == 255848")
    steps = below.set_index(below.descendant_concept_id.map(names)).iloc[:, 2]
    assert (steps["Pneumonia"], steps["Bacterial pneumonia"]) == (0, 1)
    assert steps.max() == 2
    assert set(steps.index) == set(names[names.str.contains("neumonia(?!:)")])
