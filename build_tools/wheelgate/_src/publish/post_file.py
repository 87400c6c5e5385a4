"""Run beside twine: send one file as it would, but only once and with a limit on silence."""

import json
import os
import sys
from functools import partial
from pathlib import Path
from typing import Any

import requests
from requests.adapters import HTTPAdapter
from twine.exceptions import TwineException
from twine.package import PackageFile
from twine.repository import Repository


def post(
    url: str,
    file: str,
    attestations: list[str],
    ca_bundle: str | None,
    client_certificate: str | None,
    is_direct: bool,
    silence: float,
) -> dict[str, Any]:
    package = PackageFile.from_filename(file, None)
    if attestations:
        package.add_attestations(attestations)
    repository = Repository(url, None, None, disable_progress_bar=True)
    repository.set_client_certificate(client_certificate)
    session = repository.session
    session.trust_env = not is_direct
    session.auth = _authorized if "WHEELGATE_AUTHORIZATION" in os.environ else None
    for scheme in ("http://", "https://"):
        session.mount(scheme, HTTPAdapter())  # with no retries
    # Set on the session, the CA would lose to REQUESTS_CA_BUNDLE.
    session.post = partial(session.post, timeout=silence, verify=ca_bundle)  # type: ignore[method-assign]
    reply = repository.upload(package, max_redirects=1)  # twine's name for its number of tries
    return {
        "status": reply.status_code,
        "reason": reply.reason,
        "text": reply.content.decode(errors="replace"),
        "retry_after": reply.headers.get("Retry-After"),
        "location": reply.headers.get("Location"),
    }


def _authorized(request: requests.PreparedRequest) -> requests.PreparedRequest:
    request.headers["Authorization"] = os.environ["WHEELGATE_AUTHORIZATION"]
    return request


def main() -> None:
    file = Path(sys.argv[1])
    try:
        reply = post(**json.loads(file.read_bytes()))
    except requests.RequestException as error:
        reply = {"reason": f"{type(error).__name__}: {error}"}
    except TwineException as error:
        reply = {"reason": f"twine cannot send it: {error}", "is_unsendable": True}
    file.write_text(json.dumps(reply), encoding="utf-8")


if __name__ == "__main__":
    main()
