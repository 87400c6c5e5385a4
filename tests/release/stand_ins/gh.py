"""`gh release` for a replay: a release is a folder of its files, beside a description in JSON."""

import argparse
import json
import os
import shutil
import sys
from pathlib import Path

parser = argparse.ArgumentParser()
parser.add_argument("subject", choices=["release"])
parser.add_argument("action", choices=["view", "create", "upload"])
parser.add_argument("tag")
parser.add_argument("files", nargs="*", type=Path)
parser.add_argument("--clobber", action="store_true")
parser.add_argument("--verify-tag", action="store_true")
parser.add_argument("--title")
parser.add_argument("--notes-file", type=Path)
parser.add_argument("--prerelease", choices=["true", "false"])
options = parser.parse_args()
assert os.environ["GH_TOKEN"]
assert os.environ["GH_REPO"]  # as there is no checkout

folder = Path(os.environ["REPLAY_RELEASES"], options.tag)
if options.action == "create":
    folder.mkdir(parents=True)
    facts = {"notes": options.notes_file.read_text("utf-8"), "prerelease": options.prerelease}
    Path(f"{folder}.json").write_text(json.dumps(facts))
if not folder.exists():
    sys.exit("release not found")
for file in options.files:
    assert options.clobber or not (folder / file.name).exists()
    shutil.copy(file, folder)
