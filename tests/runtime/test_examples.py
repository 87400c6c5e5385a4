import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGES = ["data", "signal", "tapeflow", "functions", "autograph"]


def test_digits_reach_96_percent():
    output = subprocess.check_output([sys.executable, ROOT / "examples" / "digits.py"], text=True)
    accuracy = re.fullmatch(r"held-out accuracy: (.*)%", output.splitlines()[-1])
    assert float(accuracy[1]) >= 96


@pytest.mark.parametrize(
    "page", ["README.md", "runtime/README.md", *(f"docs/{each}.md" for each in PAGES)]
)
def test_the_python_in_the_docs_runs(page, tmp_path):
    text = (ROOT / page).read_text(encoding="utf-8")
    blocks = re.findall(r"```python\n(.*?)```", text, re.DOTALL)
    assert blocks
    script = tmp_path / "page.py"  # Autograph needs the source.
    script.write_text("\n".join(blocks), encoding="utf-8")
    subprocess.run([sys.executable, script], cwd=tmp_path, check=True)
