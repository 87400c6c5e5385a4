"""Where each kind of server keeps the simple index of an upload URL."""

import re
from functools import partial
from urllib.parse import urlsplit

from wheelgate._src.base.errors import InputError
from wheelgate._src.indexes.access import REFUSALS, Access
from wheelgate._src.indexes.session import REPLY_SECONDS, NoAnswer, Session, patiently

# Not all of these list their projects, so it is a project's own page that confirms the address.
_KNOWN = re.compile(
    r"""
      /api/v4/projects/[^/]+/packages/pypi$  # GitLab
    | /api/pypi/[^/]+$                       # Artifactory
    | /repository/[^/]+$                     # Nexus
    | /pypi/[^/]+(?<!/upload)$               # CodeArtifact
    | /_packaging/[^/]+/pypi/upload$         # Azure Artifacts
    | -python\.[^/]+/[^/]+/[^/]+$            # Google Artifact Registry
    | /api/packages/[^/]+/pypi$              # Gitea and Forgejo
    """,
    re.VERBOSE,
)
_PATIENCE = 3


def find_index(upload_url: str, access: Access) -> str:
    """It reads from the upload's own host, and from no other."""
    parts = urlsplit(upload_url)
    home = parts._replace(path=parts.path.rstrip("/"), query="", fragment="").geturl()
    try:
        found = patiently(partial(_search, home), home, access, _PATIENCE)
    except NoAnswer as error:
        advice = "" if error.may_pass else f" {error.advice}"
        raise InputError(
            f"Cannot find the index of {upload_url}: {error}\nPass --index-url.{advice}"
        ) from error
    if found is None:
        raise InputError(
            f"Pass --index-url, the address from which pip installs what goes to {upload_url}. "
            "Without it nothing can be compared or read back."
        )
    return found


def _search(home: str, session: Session) -> str | None:
    simple = re.sub(r"((?<=/pypi)/upload|/legacy)$", "", home) + "/simple/"
    is_known = _KNOWN.search(home)
    # devpi's user and index may have any names, those of another layout too.
    may_be_devpi = not is_known or urlsplit(home).path.count("/") == 2
    if may_be_devpi and _is_devpi(home, session):
        return f"{home}/+simple/"
    if is_known:
        return simple
    # Only the head is read, as the list may be long. A redirect leads to a login page, or to PyPI.
    with session.get(simple, stream=True, allow_redirects=False, timeout=REPLY_SECONDS) as reply:
        if reply.status_code in REFUSALS or reply.status_code >= 429:
            reply.raise_for_status()
        return simple if reply.status_code == 200 else None


def _is_devpi(home: str, session: Session) -> bool:
    as_json = {"Accept": "application/json"}
    reply = session.get(
        f"{home}/+api", headers=as_json, allow_redirects=False, timeout=REPLY_SECONDS
    )
    if reply.status_code in (429, 502, 503, 504):
        reply.raise_for_status()
    return reply.ok and '"simpleindex"' in reply.text
