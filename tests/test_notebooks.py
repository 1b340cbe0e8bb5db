"""The committed notebooks, run again on the demo corpus. `make expected` renews what they are held to.

nbval compares their words and counts. It ignores images, and float32 results differ a little between processors, so
the table behind each figure is held to tests/expected/ within a tolerance.
"""

import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from ivlib.files import bundled

EXPECTED = Path(__file__).parent / "expected"
TOLERANCE = 0.02  # of the largest value in a column
SANITISER = r"""
[decimals, which the tables hold]
regex: -?\d+\.\d+(e[-+]?\d+)?
replace: NUMBER
"""
IGNORE_PROGRESS_AND_HTML = """
def pytest_collectstart(collector):
    if hasattr(collector, "skip_compare"):
        collector.skip_compare += ("stderr", "text/html")
"""


def differences(found, expected):
    """The columns in which two tables differ. Those with `seconds_taken` in their names are timings."""
    if found.shape != expected.shape or list(found) != list(expected):
        return ["the table's shape or headings"]

    def agree(new, old):
        if new.dtype.kind not in "if" or old.dtype.kind not in "if":
            return new.equals(old)
        near = (new - old).abs() <= TOLERANCE * old[old.abs() < float("inf")].abs().max()
        return (near | (new == old) | (new.isna() & old.isna())).all()

    return [name for name in expected if "seconds_taken" not in name and not agree(found[name], expected[name])]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """nbval's run of a copy of the notebooks, and the folder of their results."""
    folder = tmp_path_factory.mktemp("notebooks")
    paths = sorted(bundled("notebooks").glob("*.ipynb"))
    copies = [shutil.copy(path, folder) for path in paths]
    (folder / "sanitise.cfg").write_text(SANITISER)
    (folder / "conftest.py").write_text(IGNORE_PROGRESS_AND_HTML)
    options = ["-q", "--nbval", "--nbval-current-env", "--nbval-sanitize-with", "sanitise.cfg"]
    command = [sys.executable, "-m", "pytest", *options, *copies]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True), folder / "results"


def test_notebooks_say_what_they_said(run):
    assert run[0].returncode == 0, run[0].stdout + run[0].stderr


def test_every_table_has_stored_values(run):
    written = {path.name for path in run[1].glob("*.csv")}
    assert written
    assert written == {path.name for path in EXPECTED.glob("*.csv")}


@pytest.mark.parametrize("name", sorted(path.name for path in EXPECTED.glob("*.csv")))
def test_numbers_behind_each_figure(run, name):
    assert differences(pd.read_csv(run[1] / name), pd.read_csv(EXPECTED / name)) == []


def test_the_comparison_passes_rounding_and_fails_a_change():
    table = pd.DataFrame({"method": ["a", "b"], "eer": [10.0, None], "seconds_taken": [1.0, 2.0]})
    assert differences(table.assign(eer=[10.1, None], seconds_taken=9.0), table) == []
    assert differences(table.assign(eer=[10.5, None]), table) == ["eer"]
    assert differences(table.assign(eer=[10.0, 3.0], method="a"), table) == ["method", "eer"]
    assert differences(table[:1], table)
