"""Run a release workflow's jobs on this machine, each in a folder of its own.

The `run` steps run as written. The actions are played by the little that stands in for them here,
and an action or an expression with no stand-in fails the test.
"""

import json
import os
import re
import shutil
import sys
from fnmatch import fnmatchcase
from pathlib import Path

import yaml
from faulty_index import LOGIN
from release_kit import execute

_RUNNER = "ubuntu-24.04"
_ON_A_TAG = "github.event_name == 'push' && 'pypi' || 'testpypi'"


class Replay:
    def __init__(self, repository, workflow, tag, index, folder):
        self._repository, self._tag, self._index, self._folder = repository, tag, index, folder
        self._workflow = yaml.safe_load((repository / ".github/workflows" / workflow).read_text())
        self._outputs = {}
        self.ran = []

    def run(self):
        patterns = self._workflow[True]["push"]["tags"]  # YAML reads the key `on` as true
        assert any(fnmatchcase(self._tag, each) for each in patterns)
        for name, job in self._workflow["jobs"].items():
            if "needs" in job and job["needs"] not in self._outputs:
                continue  # as what it needs was skipped
            context = {"needs": self._outputs}
            if not self._holds(job, context):
                continue
            include = job.get("strategy", {}).get("matrix", {}).get("include")
            for matrix in self._value(include, context) if include else [{}]:
                own = context | {"matrix": matrix, "steps": {}}
                assert self._value(job["runs-on"], own) == _RUNNER
                self._run_job(name, job, own)
        return self

    def _run_job(self, name, job, context):
        folder = self._folder / f"{len(self.ran)} {name}" / "workspace"
        folder.mkdir(parents=True)
        self.ran.append(name)
        for step in job["steps"]:
            if not self._holds(step, context):
                continue
            if "run" in step:
                self._run_step(step, folder, context)
            else:
                action = step["uses"].partition("@")[0].partition("/")[2].replace("-", "_")
                inputs = self._values(step.get("with", {}), context)
                getattr(self, f"_{action}")(inputs, folder)
        self._outputs[name] = {"outputs": self._values(job.get("outputs", {}), context)}

    def _run_step(self, step, folder, context):
        outputs = folder.with_name("outputs")
        outputs.write_text("")
        variables = self._values(self._workflow["env"] | step.get("env", {}), context) | {
            "GITHUB_OUTPUT": str(outputs),
            "GITHUB_REF_TYPE": "tag",
            "GITHUB_REF_NAME": self._tag,
            "PATH": os.pathsep.join([str(folder.with_name("python")), os.environ["PATH"]]),
            "WHEELGATE_INDEX_URL": f"{self._index.url}simple/",
        }
        assert variables["REPOSITORY"] == self._index.url
        execute(["bash", "-eo", "pipefail", "-c", step["run"]], folder, env=variables)
        written = dict(line.split("=", 1) for line in outputs.read_text().splitlines())
        context["steps"][step.get("id")] = {"outputs": written}

    def _checkout(self, inputs, folder):
        execute(["git", "clone", "--quiet", "--branch", self._tag, self._repository, "."], folder)

    def _setup_python(self, inputs, folder):
        folder.with_name("python").mkdir()
        (folder.with_name("python") / "python").symlink_to(sys._base_executable)

    def _upload_artifact(self, inputs, folder):
        artifact = self._folder / "artifacts" / inputs["name"]
        hidden = [] if inputs.get("include-hidden-files") else [".*"]
        for path in inputs["path"].split():
            if not any(fnmatchcase(path, each) for each in hidden):
                skipped = shutil.ignore_patterns(*hidden)
                shutil.copytree(folder / path, artifact / path, ignore=skipped)

    def _download_artifact(self, inputs, folder):
        assert "merge-multiple" not in inputs
        artifacts, into = self._folder / "artifacts", folder / inputs.get("path", ".")
        if "name" in inputs:
            shutil.copytree(artifacts / inputs["name"], into, dirs_exist_ok=True)
        else:
            for artifact in artifacts.glob(inputs["pattern"]):
                shutil.copytree(artifact, into / artifact.name)

    def _gh_action_pypi_publish(self, inputs, folder):
        assert inputs["repository-url"] == self._index.url
        twine = [sys.executable, "-m", "twine", "upload", "--repository-url", self._index.url]
        execute([*twine, *Path(folder, inputs["packages-dir"]).iterdir()], folder, env=LOGIN)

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
        if expression == _ON_A_TAG:
            return self._index.url  # in PyPI's place
        if expression == "failure()":
            return False  # a step that fails has ended the test
        if call := re.fullmatch(r"fromJSON\((.+)\)", expression):
            return json.loads(self._evaluate(call[1], context))
        if comparison := re.fullmatch(r"(\S+) != '(.*)'", expression):
            return self._evaluate(comparison[1], context) != comparison[2]
        if expression.startswith("!"):
            return not self._evaluate(expression[1:], context)
        for key in expression.split("."):
            context = context[key]
        return context
