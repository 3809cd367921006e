import runpy
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch

import ehrbook as eb
from ehrbook.popgraph import NodeScaler


@pytest.fixture(scope="session")
def dense():
    """The plain dense version of the network, which the benchmark times."""
    path = Path(__file__).parents[2] / "benchmarks" / "dense_graphormer.py"
    return SimpleNamespace(**runpy.run_path(str(path)))


@pytest.fixture(scope="session")
def small():
    return eb.GraphDesign(group_size=60, widths=(4, 8, 16, 8), time_tokens=3)


@pytest.fixture(scope="session")
def icu_parts():
    records = eb.simulate_icu(scale=0.008)
    samples = eb.make_samples(records, "long_stay", 8, window_hours=3, first_only=True)
    return samples.split(eb.split_patients(records))


@pytest.fixture(scope="session")
def clinic_parts():
    records = eb.simulate_memory_clinic(scale=0.4)
    return eb.make_samples(records, "diagnosis", 0).split(eb.split_patients(records))


@pytest.fixture(params=["icu", "clinic"])
def parts(request):
    return request.getfixturevalue(f"{request.param}_parts")


@pytest.fixture
def read():
    """The scaler and the nodes of some samples."""

    def read(samples, design):
        scaler = NodeScaler.fit(samples, design)
        return scaler, scaler.transform(samples)

    return read


@pytest.fixture
def rng():
    return torch.Generator().manual_seed(0)
