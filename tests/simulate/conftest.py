import pandas as pd
import pytest

import ehrbook as eb


@pytest.fixture(scope="session")
def read_table():
    return lambda folder, table: pd.read_parquet(folder / f"{table}.parquet")


@pytest.fixture(scope="session")
def small(tmp_path_factory):
    """A small hospital with the default dials."""
    return eb.simulate_hospital(tmp_path_factory.mktemp("small"), 3, 0.03)


@pytest.fixture(scope="session")
def full(tmp_path_factory):
    """The hospital at full size: its truth, and its two cohorts."""
    folder = eb.simulate_hospital(tmp_path_factory.mktemp("full"), seed=101)
    cohorts = {name: eb.read_omop(folder, name) for name in ("covid", "srd")}
    return eb.load_truth(folder), cohorts


@pytest.fixture(scope="session")
def assert_calibrated():
    """Check risks against labels in four bands, with errors clustered by stay."""

    def check(stay_id, label, risk):
        table = pd.DataFrame({"stay": stay_id, "risk": risk, "error": label - risk})
        edges = [-1, *table.risk.quantile([0.5, 0.8, 0.95]), 1]
        for _, band in table.groupby(pd.cut(table.risk, edges, duplicates="drop")):
            errors = band.groupby("stay").error.sum()
            expected = (band.risk * (1 - band.risk)).sum()  # if samples were unrelated
            assert abs(errors.sum()) <= 4 * max((errors**2).sum(), expected, 1) ** 0.5

    return check
