import subprocess
import sys

from probcoupling.experiments.registry import FIGURES
from probcoupling.shipped import resource, workflow_root


def test_every_figure_has_a_caption():
    assert set(FIGURES) <= {path.stem for path in resource("report/captions").glob("*.rst")}


def test_the_experiments_import_no_library_for_statistics_or_plots():
    code = (
        "import sys, probcoupling.experiments.registry;"
        "print(sorted({'pandas', 'scipy', 'matplotlib', 'torch'} & set(sys.modules)))"
    )
    folder = workflow_root() / "workflow_scripts"
    assert subprocess.check_output([sys.executable, "-c", code], cwd=folder, text=True) == "[]\n"
