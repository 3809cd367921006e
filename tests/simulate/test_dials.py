import numpy as np
import pandas as pd
import pytest

import ehrbook as eb

CLEAN = dict.fromkeys(
    [
        "billing_at_admission",
        "date_only",
        "missing_visit_ids",
        "unmapped_codes",
        "mixed_units",
        "open_stays",
    ],
    0,
)
CREATININE, MILLIGRAMS, MICROMOLES = 3016723, 8840, 8749


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    """The cohorts of one hospital, at relatedness 1 and 0."""
    cohorts = []
    for relatedness in (1, 0):
        folder = tmp_path_factory.mktemp("related")
        eb.simulate_hospital(folder, 5, 0.06, relatedness=relatedness)
        cohorts.append({name: eb.read_omop(folder, name) for name in ("covid", "srd")})
    return cohorts


def lifts(records, codes):
    """For each pair of codes, the log of how much oftener than chance they meet."""
    events = records.events[records.events.code.isin(codes)]
    day = [events.stay_id, events.known_at.dt.floor("D")]
    counts = events.groupby([*day, "code"]).size().unstack()
    seen = counts[codes].notna().to_numpy(float)
    expected = np.outer(seen.sum(0), seen.sum(0)) / len(seen)
    return np.log((seen.T @ seen + 1) / (expected + 1))[np.triu_indices(len(codes), 1)]


def test_relatedness_leaves_the_target_alone(pair):
    related, unrelated = (cohorts["covid"] for cohorts in pair)
    pd.testing.assert_frame_equal(related.stays, unrelated.stays)
    pd.testing.assert_frame_equal(related.events, unrelated.events)


def test_relatedness_keeps_the_source_s_counts_and_outcomes(pair):
    related, unrelated = (cohorts["srd"] for cohorts in pair)
    pd.testing.assert_frame_equal(related.stays, unrelated.stays)
    a, b = (r.events.code.value_counts().to_dict() for r in (related, unrelated))
    assert a == b
    a, b = (eb.make_samples(r, "ventilation").index for r in (related, unrelated))
    pd.testing.assert_frame_equal(a, b)


def test_at_zero_the_source_says_nothing_of_which_codes_go_together(pair):
    target = pair[0]["covid"]
    orders = target.events.query("family == 'procedure'").code.astype(str)
    outcome = target.outcomes["ventilation"]
    shared = orders[orders.isin(pair[0]["srd"].events.code) & ~orders.isin(outcome)]
    codes = shared.value_counts().index[:30].tolist()
    related, unrelated = (
        np.corrcoef(lifts(target, codes), lifts(cohorts["srd"], codes))[0, 1]
        for cohorts in pair
    )
    assert related > 0.6
    assert abs(unrelated) < 0.25


def dirt(folder, read_table):
    """How much of each kind of dirt there is, in the order of `CLEAN`."""
    visits, labs = (read_table(folder, t) for t in ("visit_occurrence", "measurement"))
    diagnoses = read_table(folder, "condition_occurrence")
    bills = diagnoses.query("condition_type_concept_id == 32821").dropna(
        subset="condition_start_datetime"
    )
    drugs = read_table(folder, "drug_exposure")
    creatinine = labs[labs.measurement_concept_id == CREATININE]
    creatinine = creatinine[creatinine.measurement_date.astype(str) < "2020"]
    return [
        bills.condition_start_datetime.isin(visits.visit_start_datetime).mean(),
        drugs.drug_exposure_start_datetime.isna().mean(),
        drugs.visit_occurrence_id.isna().mean(),
        (drugs.groupby("drug_source_value").drug_concept_id.max() == 0).mean(),
        (creatinine.unit_concept_id == MICROMOLES).mean(),
        (visits.visit_type_concept_id == 32220).sum(),
    ]


def test_each_kind_of_dirt_follows_its_dial_and_moves_nothing_else(
    small, tmp_path, read_table
):
    clean = eb.simulate_hospital(tmp_path / "clean", 3, 0.03, **CLEAN)
    assert dirt(clean, read_table) == [0] * 6
    shares = dict(zip(CLEAN, [0.5, 0.4, 0.3, 0.2, 1, 0], strict=True))
    dirty = eb.simulate_hospital(tmp_path / "dirty", 3, 0.03, **shares)
    np.testing.assert_allclose(dirt(dirty, read_table), [*shares.values()], atol=0.08)

    before, after = (read_table(folder, "measurement") for folder in (clean, dirty))
    converted = after.unit_concept_id == MICROMOLES
    assert converted.any() and (before.unit_concept_id[converted] == MILLIGRAMS).all()
    ratio = after.value_as_number / before.value_as_number
    np.testing.assert_allclose(ratio[converted], 88.4, rtol=1e-3)
    assert (ratio.dropna()[after.unit_concept_id == before.unit_concept_id] == 1).all()
    truths = [eb.load_truth(folder).states for folder in (clean, dirty, small)]
    assert truths[0].equals(truths[1]) and truths[0].equals(truths[2])


def test_an_open_stay_shows_nothing_after_the_export(full):
    truth, cohorts = full
    records = cohorts["covid"]
    exported = pd.Timestamp("2021-03-19 23:00")
    is_open = records.stays.set_index("stay_id").discharged_at.isna()
    really_left = truth.stays.set_index("stay_id").discharged_at[is_open.index]
    assert (is_open == (really_left > exported)).all()
    assert not records.stays.died[is_open.to_numpy()].any()
    assert records.events.occurred_at.max() <= exported
    assert not records.events.billed[records.events.stay_id.map(is_open)].any()
