from pathlib import Path

import pandas as pd

from ehrbook.publish.recordings import RECORDED


def test_the_transfer_studies_can_be_remade(papermill, tmp_path):
    run, _ = papermill("07", rerun="[sizes,relatedness,replay]")
    assert run.returncode == 0, run.stderr
    remade = sorted(Path(tmp_path).glob("results/*/recorded/*.csv"))
    assert len(remade) == 4
    for path in remade:
        assert list(pd.read_csv(path)) == list(pd.read_csv(RECORDED / path.name))
