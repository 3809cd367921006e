import re
import subprocess
from pathlib import Path

import nbformat
import pandas as pd
import pytest

import ehrbook as eb
from ehrbook.publish.notebooks import pair_agrees

ROOT = Path(__file__).parents[2]
SCRIPTS = sorted((ROOT / "book").glob("*.py"))
every_chapter = pytest.mark.parametrize("script", SCRIPTS, ids=lambda path: path.stem)


@every_chapter
def test_the_pair_agrees(script):
    assert pair_agrees(script), "run `ehrbook pair` on the file that you edited"


def test_no_notebook_is_committed_with_outputs():
    search = ["git", "grep", "--cached", "-l", '"output_type"', "--", "*.ipynb"]
    assert not subprocess.run(search, cwd=ROOT, capture_output=True).stdout


@every_chapter
def test_the_page_is_clean(built, script):
    notebook = nbformat.read(built / "stage" / "book" / f"{script.stem}.ipynb", 4)
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert not [output.text for output in outputs if output.get("name") == "stderr"]
    page = (built / "html" / "book" / f"{script.stem}.html").read_text()
    page = re.sub(r'"data:image/[^"]*"', '""', page)
    for unwanted in (str(ROOT), str(built.parent), "it/s]", "s/it]"):
        assert unwanted not in page
    assert not re.findall(r'<(?:script|link|img)[^>]*(?:src|href)="https?:[^"]*', page)
    assert "Exercises" in page


def test_results_have_the_documented_columns(built):
    tables = sorted(built.glob("results/*/results.csv"))
    assert {"04", "06", "07", "10"} <= {path.parent.name[:2] for path in tables}
    for path in tables:
        header = ",".join(pd.read_csv(path))
        assert header == "dataset,task,model,n_labels,seed,metric,value,low,high"


def test_a_misspelt_parameter_stops_the_run(papermill):
    run, _ = papermill("02", cohrot="inpatient")
    assert run.returncode == 1
    assert "Did you mean 'cohort'" in run.stderr


@pytest.mark.parametrize(
    ("number", "expected"),
    [("02", "50 stays of 41 patients"), ("03", "<5"), ("06", "too few events")],
)
def test_real_records_with_few_events(papermill, public_data, number, expected):
    source = public_data / "mimic-iv-demo-omop"
    texts = {"lookahead_days": "[3,7]", "learning_rate": "1e-4", "behrt": "false"}
    run, outputs = papermill(number, source=source, **texts if number == "06" else {})
    assert run.returncode == 0, run.stderr
    assert expected in outputs
    stays = eb.read_omop(source, "inpatient").stays
    assert not [i for i in [*stays.stay_id, *stays.patient_id] if str(i) in outputs]
