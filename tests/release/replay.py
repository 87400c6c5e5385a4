"""Run the jobs of a workflow or a pipeline on this machine, each in a folder of its own.

Their scripts run as written. All else is played by the little that stands in for it here, and
whatever has no stand-in fails the test.
"""

import json
import os
import re
import shlex
import shutil
import sys
import venv
from collections import defaultdict
from fnmatch import fnmatchcase
from functools import cache
from importlib.metadata import distribution
from pathlib import Path

import uv
import yaml
from faulty_index import LOGIN
from release_kit import ALLOW_LOCAL_SUBMODULES, execute

_RUNNER = "ubuntu-24.04"
_TOKEN = re.compile(r"'[^']*'|[A-Za-z_][\w.-]*\(?|&&|\|\||!(?!=)")
_OPERATORS = {"&&": " and ", "||": " or ", "!": " not "}
_STAND_INS = Path(__file__).with_name("stand_ins")


def read_yaml(path):
    return yaml.safe_load(path.read_text(encoding="utf-8"))


class _Machine:
    """One job's folder. Its Python has wheelgate's dependencies, but not wheelgate."""

    def __init__(self, home, index):
        self.home, self.workspace = home, home / "workspace"
        self.workspace.mkdir(parents=True)
        self.variables = {
            "PATH": os.environ["PATH"],
            "PIP_COMPILE": "0",
            "PIP_NO_INDEX": "1",  # so that no package of wheelgate's name can come from there
            "WHEELGATE_INDEX_URL": f"{index.url}simple/",
        }

    def python(self, name, has_git=True):
        """The value for PATH."""
        scripts = self.home / name / "bin"
        venv.create(scripts.parent, symlinks=True)
        [site] = scripts.parent.glob("lib/*/site-packages")
        (site / "borrowed.pth").write_text(str(_dependencies(self.home.parent)))
        (scripts / "uv").symlink_to(uv.find_uv_bin())
        _script(scripts / "pip", scripts / "python", "-m", "pip")
        for each in _STAND_INS.glob("*.py"):
            _script(scripts / each.stem, sys.executable, each)
        for program in ("bash", "env", "sh"):
            (scripts / program).symlink_to(shutil.which(program))
        return os.pathsep.join([str(scripts), *[os.environ["PATH"]] * has_git])

    def check_out(self, repository, ref, submodules):
        options = ["--quiet", "--branch", ref, *["--recurse-submodules"] * submodules]
        execute(
            ["git", *ALLOW_LOCAL_SUBMODULES, "clone", *options, repository, "."], self.workspace
        )

    def run(self, script, variables, expect=0):
        command = ["bash", "-eo", "pipefail", "-c", script]
        return execute(command, self.workspace, env=self.variables | variables, expect=expect)

    def copy_out(self, patterns, into):
        for path in (each for pattern in patterns for each in self.workspace.glob(pattern)):
            for file in (each for each in [path, *path.rglob("*")] if each.is_file()):
                copy = into / file.relative_to(self.workspace)
                copy.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(file, copy)


@cache
def _dependencies(parent):
    folder = parent / "dependencies"
    folder.mkdir()
    for each in Path(distribution("pip").locate_file("")).iterdir():
        if not each.name.startswith("wheelgate"):
            (folder / each.name).symlink_to(each)
    return folder


def _script(path, *command):
    path.write_text(f'#!/bin/sh\nexec {shlex.join(map(str, command))} "$@"\n')
    path.chmod(0o755)


class GitHub:
    """`ref` is a tag for the event push, and else a branch. `actions` names local ones."""

    def __init__(self, repository, index, folder, ref, event="push", actions=None):
        self._repository, self._index, self._folder = repository, index, folder
        self._ref, self._event, self._actions = ref, event, actions or {}
        self._needs = {}
        self.artifacts = folder / "artifacts"
        self.ran = []
        self.summary = folder / "summary.md"
        self.releases = folder / "releases"

    def run(self, workflow):
        triggers = workflow[True]  # YAML reads the key `on` as true
        assert self._event in triggers
        if self._event == "push":
            assert any(fnmatchcase(self._ref, each) for each in triggers["push"]["tags"])
        for name, job in workflow["jobs"].items():
            needed = job.get("needs", [])
            needed = [needed] if isinstance(needed, str) else needed
            github = {"event_name": self._event, "job": name, "repository": "a/b", "token": "t"}
            context = {"github": github, "needs": {it: self._needs.get(it) for it in needed}}
            if None in context["needs"].values() or not self._holds(job, context):
                continue
            context["env"] = self._values(workflow.get("env", {}), context)
            include = job.get("strategy", {}).get("matrix", {}).get("include")
            for matrix in self._value(include, context) if include else [{}]:
                own = context | {"matrix": matrix, "steps": {}}
                assert self._value(job["runs-on"], own) == _RUNNER
                self.ran.append(name)
                machine = _Machine(self._folder / f"{len(self.ran)} {name}", self._index)
                machine.variables["PATH"] = machine.python("system")
                self._run_steps(job["steps"], machine, own)
                self._needs[name] = {"outputs": self._values(job.get("outputs", {}), own)}
        return self

    def _run_steps(self, steps, machine, context):
        for step in steps:
            if not self._holds(step, context):
                outputs = defaultdict(str)
            elif "run" in step:
                outputs = self._run_script(step, machine, context)
            else:
                action = step["uses"].partition("@")[0].partition("/")[2]
                inputs = self._values(step.get("with", {}), context)
                if action in self._actions:
                    outputs = self._composite(self._actions[action], inputs, machine)
                else:
                    outputs = getattr(self, f"_{action.replace('-', '_')}")(inputs, machine)
            context["steps"][step.get("id")] = {"outputs": outputs}

    def _run_script(self, step, machine, context):
        outputs = machine.home / "outputs"
        outputs.write_text("")
        variables = context["env"] | self._values(step.get("env", {}), context)
        variables |= {
            "GITHUB_ACTIONS": "true",
            "GITHUB_OUTPUT": str(outputs),
            "GITHUB_REF_NAME": self._ref,
            "GITHUB_REF_TYPE": "tag" if self._event == "push" else "branch",
            "GITHUB_STEP_SUMMARY": str(self.summary),
            "REPLAY_RELEASES": str(self.releases),
        }
        if "ALPINE" in variables:
            variables["REPLAY_IMAGE_PATH"] = machine.python("alpine", has_git=False)
        if "ci/" in step["run"]:  # those scripts install locked tools
            variables["PIP_NO_INDEX"] = "0"
        script = step["run"] + " || true" * step.get("continue-on-error", False)
        machine.run(script, variables)
        return dict(line.split("=", 1) for line in outputs.read_text().splitlines())

    def _composite(self, folder, given, machine):
        action = read_yaml(folder / "action.yml")
        assert given.keys() <= action["inputs"].keys()
        inputs = {name: each["default"] for name, each in action["inputs"].items()} | given
        context = {"inputs": inputs, "steps": {}, "env": {"GITHUB_ACTION_PATH": str(folder)}}
        self._run_steps(action["runs"]["steps"], machine, context)
        return {name: self._value(it["value"], context) for name, it in action["outputs"].items()}

    def _checkout(self, inputs, machine):
        machine.check_out(self._repository, self._ref, "submodules" in inputs)

    def _setup_python(self, inputs, machine):
        return {"python-path": str(machine.home / "system/bin/python")}

    def _upload_artifact(self, inputs, machine):
        assert inputs["include-hidden-files"]
        machine.copy_out(inputs["path"].split(), self.artifacts / inputs["name"])

    def _download_artifact(self, inputs, machine):
        """A lone artifact gets no folder of its own."""
        assert "merge-multiple" not in inputs
        found = list(self.artifacts.glob(inputs.get("name") or inputs["pattern"]))
        assert found or "name" not in inputs
        into = machine.workspace / inputs.get("path", ".")
        for each in found:
            shutil.copytree(each, into / (each.name if found[1:] else ""), dirs_exist_ok=True)

    def _gh_action_pypi_publish(self, inputs, machine):
        assert inputs["repository-url"] == self._index.url
        twine = [sys.executable, "-m", "twine", "upload", "--repository-url", self._index.url]
        files = (machine.workspace / inputs.get("packages-dir", "dist")).iterdir()
        execute([*twine, *files], machine.workspace, env=LOGIN)

    def _holds(self, item, context):
        return "if" not in item or self._value(item["if"], context)

    def _values(self, mapping, context):
        return {key: self._value(value, context) for key, value in mapping.items()}

    def _value(self, text, context):
        if not isinstance(text, str):
            return text
        if whole := re.fullmatch(r"\$\{\{ ([^}]+) }}", text):
            return self._evaluate(whole[1], context)
        return re.sub(r"\$\{\{ (.+?) }}", lambda part: self._evaluate(part[1], context), text)

    def _evaluate(self, expression, context):
        def in_python(match):
            word = match[0]
            if word in _OPERATORS or word.startswith("'") or word.endswith("("):
                return _OPERATORS.get(word, word)
            value = context
            for key in word.split("."):
                value = value[key]
            return repr(value)

        # A step that fails has ended the test.
        status = {"always": lambda: True, "failure": lambda: False, "cancelled": lambda: False}
        value = eval(_TOKEN.sub(in_python, expression).strip(), {"fromJSON": json.loads, **status})
        return self._index.url if value == "pypi" else value


class GitLab:
    """`ref` is a tag for the source push, and else a branch. Manual jobs are started."""

    def __init__(self, repository, index, folder, ref, source="push"):
        self._repository, self._index, self._folder, self._ref = repository, index, folder, ref
        self._given = {"CI_PIPELINE_SOURCE": source, "CI_COMMIT_TAG": ref * (source == "push")}
        self._done = []  # each job's name, its row of the matrix, and its artifacts
        self.ran = []

    def run(self, pipeline):
        for name, own in pipeline.items():
            if name == "stages" or name.startswith("."):
                continue
            base = pipeline[own["extends"]]
            job = base | own | {"artifacts": base["artifacts"] | own["artifacts"]}
            if rule := next(filter(self._holds, job["rules"]), None):
                [matrix] = job.get("parallel", {"matrix": [{}]})["matrix"]
                rows = [{key: value} for key, values in matrix.items() for value in values]
                for row in rows or [{}]:
                    self._run_job(name, job, rule["variables"], row)
        return self

    def _holds(self, rule):
        name, operator, operand = re.fullmatch(r"\$(\w+) (\S+) .(.*).", rule["if"]).groups()
        value = self._given[name]
        return {"==": value == operand, "=~": re.search(operand, value)}[operator]

    def _run_job(self, name, job, from_rule, row):
        self.ran.append(name)
        machine = _Machine(self._folder / f"{len(self.ran)} {name}", self._index)
        variables = {
            key: each["value"] if isinstance(each, dict) else each
            for key, each in (job["variables"] | from_rule | row).items()
        }
        if variables["REPOSITORY"]:
            assert variables["REPOSITORY"] == "pypi"
            variables["REPOSITORY"] = self._index.url
        variables |= self._given | {"PATH": machine.python("image", "alpine" not in job["image"])}
        variables |= LOGIN if "id_tokens" in job else {}

        machine.check_out(self._repository, self._ref, "GIT_SUBMODULE_STRATEGY" in variables)
        for need in job["needs"]:
            need = need if isinstance(need, dict) else {"job": need}
            rows = need.get("parallel", {}).get("matrix")
            found = [
                it[2] for it in self._done if it[0] == need["job"] and (not rows or it[1] in rows)
            ]
            assert found
            for each in found:
                shutil.copytree(each, machine.workspace, dirs_exist_ok=True)
        machine.run("\n".join([*job["before_script"], *job["script"]]), variables)
        (machine.home / "artifacts").mkdir()
        machine.copy_out(job["artifacts"]["paths"], machine.home / "artifacts")
        self._done.append((name, row, machine.home / "artifacts"))
