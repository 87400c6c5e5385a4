"""`docker run` for a replay: the command runs here, with a fresh Python and no git."""

import argparse
import os
import re
import shutil

parser = argparse.ArgumentParser()
parser.add_argument("action", choices=["run"])
parser.add_argument("--rm", action="store_true")
parser.add_argument("--volume", choices=[f"{os.environ['PWD']}:/project"])
parser.add_argument("--workdir", choices=["/project"])
parser.add_argument("--env", action="append", default=[])
parser.add_argument("image")
parser.add_argument("command", nargs=argparse.REMAINDER)
options = parser.parse_args()
assert re.fullmatch(r"python:3\.\d+-alpine", options.image)

path = os.environ["REPLAY_IMAGE_PATH"]
assert not shutil.which("git", path=path)
# The rest are how this machine reaches its packages.
kept = re.compile("|".join([*options.env, "HOME", "WHEELGATE_CACHE_DIR", r"(PIP|UV|SSL)_\w+"]))
variables = {name: value for name, value in os.environ.items() if kept.fullmatch(name)}
os.execvpe(options.command[0], options.command, variables | {"PATH": path})
