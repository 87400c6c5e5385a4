"""Run beside twine, to read a repository's settings as it will. Contacts no index."""

import json
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

from twine import auth, exceptions, repository, utils


def describe(name: str, ask_keyring: bool, user: str | None) -> dict[str, Any]:
    url = name if "://" in name else None
    config = utils.get_repository_from_config(utils.DEFAULT_CONFIG_FILE, name, url)
    in_keyring = False
    if ask_keyring:
        resolver = auth.Private(config, auth.CredentialInput(user))
        with suppress(exceptions.NonInteractive):  # there is not even a user name
            in_keyring = bool(resolver.username and resolver.get_password_from_keyring())
    return {
        "config": config,
        "in_keyring": in_keyring,
        "pypi": utils.DEFAULT_REPOSITORY,
        "testpypi": utils.TEST_REPOSITORY,
        "testpypi_index": f"{repository.TEST_WAREHOUSE}simple/",
    }


def main() -> None:
    file = Path(sys.argv[1])
    try:
        reply = describe(**json.loads(file.read_bytes()))
    except exceptions.TwineException as error:
        reply = {"error": str(error).partition("\n")[0]}
    except KeyError:
        reply = {"error": "No URL."}
    file.write_text(json.dumps(reply), encoding="utf-8")


if __name__ == "__main__":
    main()
