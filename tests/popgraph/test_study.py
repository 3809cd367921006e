from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from ehrbook.publish import graph_study as studies


def results(rows):
    columns = ["model", "seed", "n_labels", "value"]
    return pd.DataFrame(rows, columns=columns).assign(metric="auroc")


def test_gains_average_over_budgets_then_over_seeds():
    rows = [("scratch", seed, n, 0.5) for seed in (0, 1) for n in (5, 50)]
    rows += [("new", 0, 5, 0.5), ("new", 0, 50, 0.52)]  # one point on average
    rows += [("new", 1, 5, 0.54), ("new", 1, 50, 0.52)]  # three points
    gain = studies.gains(results(rows), over="scratch").loc["new"]
    assert gain.tolist() == pytest.approx([2, 2 - 12.706, 2 + 12.706], abs=1e-3)
    assert studies.by_budget(results(rows)).loc["new", "5 labels"] == "52.0 ± 2.8"


def test_too_few_events_give_no_number():
    table = results([(m, s, 5, np.nan) for m in ("scratch", "new") for s in (0, 1)])
    assert studies.gains(table, over="scratch").loc["new"].isna().all()
    assert (studies.by_budget(table) == "too few events").all(axis=None)


def test_the_quoted_table_gives_the_papers_gain_for_the_clinic():
    auroc = studies.QUOTED.loc["TADPOLE", "auroc"].mean(axis=1)
    gain = auroc["static"] - auroc["scratch"]
    assert gain == pytest.approx(studies.CLAIMED["TADPOLE"], abs=0.005)


def test_whole_stay_summaries_differ_only_where_there_is_a_future(
    read, icu_parts, small
):
    train = icu_parts[0]
    scaler, honest = read(train, small)
    records = train.records
    admitted = records.stays.admitted_at.to_numpy()[records.event_stay]
    first_day = records.events.known_at < admitted + pd.Timedelta(days=1)
    cropped = replace(train, records=replace(records, events=records.events[first_day]))
    for samples, same in [(cropped, True), (train, False)]:
        summaries = studies.whole_stay_summaries(samples, scaler)
        leaky = studies.with_summaries(honest, samples, summaries)
        assert np.allclose(leaky.summaries, honest.summaries, atol=1e-5) == same
