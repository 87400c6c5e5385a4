"""Small projects for the tests of `wheelgate api`."""

import subprocess
import sys
import zipfile
from textwrap import dedent

MARKS = "from demo._export import export, namespace, unsupported\n"


def write(folder, files):
    for name, content in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else dedent(content).encode())
    return folder


def project(folder, files, settings=""):
    return write(folder, {"pyproject.toml": f'[project]\nname = "demo"\n{settings}', **files})


def marked_project(folder, code, settings=""):
    """The package `demo`, whose private module `_impl` holds this code."""
    return project(folder, {"demo/_impl.py": MARKS + dedent(code)}, settings)


def zipped(path, files):
    """The members of a wheel that `api` reads."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content if isinstance(content, bytes) else dedent(content))
    return path


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def run_python(folder, code):
    """Run code beside the package, with no site-packages and so no wheelgate."""
    command = [sys.executable, "-S", "-B", "-c", dedent(code)]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def messages(report, rule):
    """The first line of each of a rule's findings."""
    return [each.message.partition("\n")[0] for each in report.findings if each.rule == rule]
