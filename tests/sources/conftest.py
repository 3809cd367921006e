import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import ehrbook as eb


def _same(ours, theirs, counts=True):
    assert_frame_equal(ours.stays, theirs.stays)
    assert_frame_equal(ours.events, theirs.events, check_exact=True)
    assert ours.outcomes == theirs.outcomes
    assert ours.names == theirs.names
    if counts:
        assert_frame_equal(ours.attrition, theirs.attrition)
        assert_frame_equal(ours.report, theirs.report)


@pytest.fixture(scope="session")
def assert_same():
    """Require two `Records` to be identical."""
    return _same


@pytest.fixture(scope="session")
def counted():
    """The rows that a report gives for reasons with these words."""
    return lambda records, words: records.report.rows[
        records.report.reason.str.contains(words, regex=False)
    ].sum()


@pytest.fixture(scope="session")
def tiny(omop_tiny):
    return eb.read_omop(omop_tiny)


@pytest.fixture
def tables(omop_tiny):
    """The tiny export as text, to be changed and then saved."""
    return {path.stem: pd.read_csv(path, dtype=str) for path in omop_tiny.glob("*.csv")}


@pytest.fixture
def save(tmp_path):
    """Write tables, given as DataFrames or as CSV text, into a folder."""

    def write(tables, name="{}.csv", **options):
        for table, rows in tables.items():
            path = tmp_path / name.format(table)
            if isinstance(rows, str):
                path.write_text("\n".join(line.strip() for line in rows.split("\n")))
            else:
                rows.to_csv(path, index=False, **options)
        return tmp_path

    return write
