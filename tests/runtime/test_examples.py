import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]


def test_digits_reach_96_percent():
    output = subprocess.check_output([sys.executable, ROOT / "examples" / "digits.py"], text=True)
    accuracy = re.fullmatch(r"held-out accuracy: (.*)%", output.splitlines()[-1])
    assert float(accuracy[1]) >= 96


def test_the_python_in_the_docs_runs():
    for page in (ROOT / "README.md", ROOT / "docs" / "tapeflow.md", ROOT / "docs" / "functions.md"):
        blocks = re.findall(r"```python\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)
        assert blocks
        exec("\n".join(blocks), {})
