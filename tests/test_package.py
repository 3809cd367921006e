import ast
import re
import subprocess
import sys
from pathlib import Path

import ehrbook as eb

LIBRARY = Path(eb.__file__).parent
LAYERS = [
    {"checks", "progress"},
    {"records"},
    {"simulate", "sources"},
    {"samples"},
    {"models"},
    {"training"},
    {"transmed", "popgraph"},
    {"baselines"},
    {"evaluation"},
    {"plots"},
    {"publish"},
]
LEVEL = {name: i for i, layer in enumerate(LAYERS) for name in layer}


def test_imports_run_one_way():
    for path in LIBRARY.glob("*/**/*.py"):
        parts = path.relative_to(LIBRARY).parts
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.ImportFrom) and node.level == len(parts):
                used = (node.module or node.names[0].name).split(".")[0]
                assert LEVEL[used] < LEVEL[parts[0]], f"{path} imports {used}"


def test_torch_loads_only_with_a_neural_model():
    names = "read_omop, eb.make_samples, eb.simulate_hospital, eb.BoostedTrees"
    script = f"import sys, ehrbook as eb; eb.{names}; sys.exit('torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", script], check=True)


def test_every_public_name_is_in_the_reference():
    page = (Path(__file__).parents[1] / "book" / "api.md").read_text()
    assert set(re.findall(r"auto\w+:: ehrbook\.(\w+)", page)) == set(eb.__all__)
