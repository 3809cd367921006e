import pandas as pd

from ehrbook.evaluation.profiles import profile, triples


def test_profiles_of_triples():
    factors = pd.DataFrame(
        [[1, 1, 1, 0], [1, 1, 1, 1], [0, 1, 1, 1], [1, 1, 1, 0]], columns=list("abcd")
    ).astype(bool)
    patients = pd.DataFrame(
        {"observed": [1, 0, 0, 1], "score": [0.5, 0.25, 0.75, 0.75]}
    )
    table = profile(patients, triples(factors), at_least=2)
    assert table.to_dict("index") == {
        "a + b + c": {"observed": 2 / 3, "score": 0.5, "patients": 3, "events": 2},
        "b + c + d": {"observed": 0, "score": 0.5, "patients": 2, "events": 0},
    }
