"""The cohorts that `read_omop` finds against the paper's Table 1."""

import numpy as np
import pandas as pd
import pytest

import ehrbook as eb
from ehrbook.simulate import TABLE_1, table_1
from ehrbook.simulate.paper import RISK_FACTORS

COUNTS = ["admitted", "age group", "sex", "race", "ethnicity", "outcome"]


def assert_like_the_paper(covid, srd, scale):
    ours = table_1(covid, srd)
    np.testing.assert_allclose(ours.loc["size"], scale * TABLE_1.loc["size"], atol=0.5)
    expected = scale * TABLE_1.loc[COUNTS]
    off = (ours.loc[COUNTS] - expected).abs() > 3.5 * np.sqrt(expected) + 2
    assert not off.any().any(), ours.loc[COUNTS][off.any(axis=1)]
    # About 3.5 standard errors: of the log of a quartile, and of a mean age.
    root = np.sqrt(ours.loc[("size", "patients")])
    days = np.log(ours.loc["days in hospital"] / TABLE_1.loc["days in hospital"])
    assert (days.abs() < np.array([4, 6]) / root).all().all(), days
    age = ours.loc["age in years"] - TABLE_1.loc["age in years"]
    assert (age.abs() < 3.5 * TABLE_1.loc[("age in years", "SD")] / root).all().all()
    return ours


def test_the_quoted_counts_add_up_as_the_paper_has_them():
    totals = TABLE_1.groupby("group").sum()
    for group in ("admitted", "age group"):
        assert totals.loc[group].tolist() == [1701, 9348]
    for group in ("sex", "race", "ethnicity"):
        assert totals.loc[group].tolist() == [1701, 6892]


def test_full_size_matches_table_1_with_its_codes(full):
    ours = assert_like_the_paper(**full[1], scale=1)
    codes = ["distinct codes", "codes in both"]
    np.testing.assert_allclose(ours.loc[codes], TABLE_1.loc[codes], rtol=0.08)


@pytest.mark.parametrize("seed", [102, 103])
def test_other_seeds_match_it_in_proportion(tmp_path, seed):
    eb.simulate_hospital(tmp_path, seed, 0.1)
    assert_like_the_paper(*(eb.read_omop(tmp_path, c) for c in ("covid", "srd")), 0.1)


def test_the_reader_finds_exactly_the_stays_that_were_meant(full):
    truth, cohorts = full
    for name, records in cohorts.items():
        meant = truth.stays[truth.stays.group == name].set_index("stay_id").sort_index()
        found = records.stays.set_index("stay_id").sort_index()
        assert found.index.tolist() == meant.index.tolist()
        closed = found.discharged_at.notna()
        for column in ("patient_id", "admitted_at", "discharged_at", "died"):
            assert (found[column] == meant[column])[closed].all()
        assert (records.attrition.removed.iloc[1:] > 0).all(), records.attrition
    assert cohorts["covid"].stays.discharged_at.isna().sum() > 5
    assert cohorts["covid"].stays.patient_id.isin(cohorts["srd"].stays.patient_id).any()


def test_risk_factors_are_as_common_as_the_paper_found_and_harmful(full):
    stays = full[0].stays.query("group == 'covid'")
    quoted = TABLE_1.covid.xs("risk factor, %")
    np.testing.assert_allclose(100 * stays[RISK_FACTORS].mean(), quoted, atol=4.2)
    assert (stays[RISK_FACTORS].corrwith(stays.frailty) > 0.05).all()
    assert stays.diabetes.corr(stays.obesity) > 0.15


def test_the_notes_give_the_risk_factors_away(full):
    truth, cohorts = full
    stays = truth.stays[truth.stays.group == "covid"]
    events = cohorts["covid"].events.query("family == 'risk_factor'")
    found = events.groupby(["stay_id", "code"]).size().unstack().notna()
    found = found.reindex(stays.stay_id, fill_value=False)
    assert (found[RISK_FACTORS].to_numpy() == stays[RISK_FACTORS]).mean().min() > 0.95


def test_sicker_patients_are_measured_more_often(full):
    truth, cohorts = full
    records = cohorts["covid"]
    stays = records.stays.set_index("stay_id").dropna()
    days = (stays.discharged_at - stays.admitted_at) / pd.Timedelta(days=1)
    rate = records.events.dropna().groupby("stay_id").size() / days
    worst = truth.states.groupby("stay_id").lungs.max()
    by_lungs = rate[days.index[days > 5]].groupby(worst).mean()
    assert by_lungs[4] > 1.3 * by_lungs[1]
