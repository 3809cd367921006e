import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=30, database=None
)
settings.load_profile("seeded")

ROOT = Path(__file__).parent.parent


@pytest.fixture(scope="session")
def public_data():
    """The folder of public data sets, which are not part of the project."""
    folder = ROOT / os.environ.get("EHRBOOK_TEST_DATA", "../shared/data")
    if not folder.is_dir():
        pytest.skip("no public data: point EHRBOOK_TEST_DATA at the folder")
    return folder.resolve()


@pytest.fixture(scope="session")
def omop_tiny():
    """Seven invented patients, each a trap; see the README beside them."""
    return ROOT / "tests" / "cases" / "omop-tiny"
