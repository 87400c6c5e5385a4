"""What `import tapeflow` does without."""

import subprocess
import sys

LATER = ("graph", "tracing", "passes", "ops", "functions", "autograph", "devices", "io", "saving")
LATER += ("autodiff", "base.families", "base.precision", "values.nest", "values.tensor_spec")
SLOW = ("dataclasses", "json", "logging", "numpy.typing", "threading")


def test_importing_loads_no_graphs_no_ops_and_no_slow_modules():
    code = "import sys, numpy; old = {*sys.modules}; import tapeflow; print(*{*sys.modules} - old)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "tapeflow._src.values" in loaded
    assert set(loaded).isdisjoint([*SLOW, *(f"tapeflow._src.{each}" for each in LATER)])
