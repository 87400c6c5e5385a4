"""Write both release workflows from the template of `wheelgate init`; --check only compares."""

import sys
from pathlib import Path

from _bootstrap import enter

_SCRIPTS = {
    "api": "python ci/clean_api.py",
    "notes": "python ci/run_wheelgate.py notes",
    **{
        stage: f"python ci/{stage}_wheels.py"
        for stage in ("build", "collect", "check", "smoke", "publish")
    },
}
_PROJECTS = {"release": ".", "release-wheelgate": "build_tools"}


def main() -> int:
    from wheelgate._src.init.github import render
    from wheelgate._src.init.template import Shape
    from wheelgate._src.project.folder import looks_native
    from wheelgate._src.project.settings import load_settings

    stale = False
    for name, project in _PROJECTS.items():
        path = Path(".github", "workflows", f"{name}.yml")
        shape = Shape(
            author="`python ci/write_workflows.py`",
            file=path.name,
            root=Path(),
            project=Path(project),
            tag_prefix=load_settings(project).tag_prefix or "v",
            pure=not looks_native(Path(project)),
        )
        text = render(shape, _SCRIPTS)
        if sys.argv[1:] != ["--check"]:
            path.write_bytes(text.encode())
        elif path.read_text(encoding="utf-8") != text:
            print(f"{path} is stale. Run: python ci/write_workflows.py", file=sys.stderr)
            stale = True
    return stale


if __name__ == "__main__":
    enter("test")
    sys.exit(main())
