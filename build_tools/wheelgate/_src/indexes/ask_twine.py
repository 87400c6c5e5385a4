"""Run beside twine, to find settings and logins where it would. Uploads nothing."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import id as identity
from twine import auth, exceptions, repository, utils


def settings(name: str) -> dict[str, Any]:
    url = name if "://" in name else None
    return {
        "config": utils.get_repository_from_config(utils.DEFAULT_CONFIG_FILE, name, url),
        "pypi": utils.DEFAULT_REPOSITORY,
        "testpypi": utils.TEST_REPOSITORY,
        "testpypi_index": f"{repository.TEST_WAREHOUSE}simple/",
    }


def sections() -> dict[str, Any]:
    utils.get_repository_from_config(utils.DEFAULT_CONFIG_FILE, "pypi")  # it words the errors
    return {"sections": list(utils.get_config(utils.DEFAULT_CONFIG_FILE).values())}


def keyring(services: list[str], user: str | None, folder: str) -> dict[str, Any]:
    """twine's own keyring, then those of the user's other environments, with their plugins."""
    print("asking the keyring, which may be locked", flush=True)
    for service in services:
        resolver = auth.Private({"repository": service}, auth.CredentialInput(user))
        resolver.input.username = user or resolver.get_username_from_keyring()
        if resolver.input.username and (password := resolver.get_password_from_keyring()):
            return {"login": [resolver.input.username, password]}
    for program in dict.fromkeys(_keyring_programs(folder)):
        for service in services:
            if login := _ask_program(program, service, user):
                return {"login": login}
    return {"login": None}


def oidc_token(audience: str) -> dict[str, Any]:
    return {"token": identity.detect_credential(audience)}


def _ask_program(program: Path, service: str, user: str | None) -> list[str] | None:
    asking = ["get", service, user] if user else ["--mode=creds", "get", service]
    utf8 = {**os.environ, "PYTHONIOENCODING": "utf-8"}
    try:
        lines = subprocess.check_output([program, *asking], encoding="utf-8", env=utf8).splitlines()
    except (OSError, subprocess.CalledProcessError):
        return None
    login = [user, *lines] if user else lines
    return login if len(login) == 2 else None


def _keyring_programs(wheelgates_folder: str) -> Iterator[Path]:
    """pipx and uv put only a link to twine on PATH, so its keyring lies beside the target."""
    twine = shutil.which("twine")
    beside_twine = str(Path(twine).resolve().parent) if twine else wheelgates_folder
    for folder in (wheelgates_folder, beside_twine, None):
        if found := shutil.which("keyring", path=folder):
            program = Path(found).resolve()
            if program.parent != Path(sysconfig.get_path("scripts")).resolve():
                yield program


def main() -> None:
    file = Path(sys.argv[1])
    name, arguments = json.loads(file.read_bytes())
    try:
        reply = globals()[name](*arguments)
    except (exceptions.TwineException, identity.IdentityError) as error:
        reply = {"error": str(error).partition("\n")[0]}
    except KeyError:
        reply = {"error": "No URL."}
    file.write_text(json.dumps(reply), encoding="utf-8")


if __name__ == "__main__":
    main()
