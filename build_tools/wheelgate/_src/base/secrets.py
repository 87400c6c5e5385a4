"""Keep upload credentials from child processes, and every secret out of logs."""

import re
from collections.abc import Iterable, Iterator, Mapping

_MASK = "***"
_SECRET_VARIABLE = re.compile("PASSWORD|TOKEN|SECRET", re.IGNORECASE)
# Shorter values are flags such as TOKENIZERS_PARALLELISM=false; masking them would garble logs.
_SHORTEST_SECRET = 8
_PYPI_TOKEN = r"pypi-Ag[\w-]{30,}"
_SECRET_TEXT = re.compile(rf"(?<=://)[^/\s@]+(?=@)|{_PYPI_TOKEN}")
_UPLOAD_VARIABLE = re.compile(
    r"""
    # What uploaders read.
      (TWINE|UV_PUBLISH|PDM_PUBLISH|POETRY_PYPI_TOKEN|POETRY_HTTP_BASIC|HATCH_INDEX)_\w+
    | (FLIT|MATURIN)_(USERNAME|PASSWORD) | WHEELGATE_INDEX_URL | CI_JOB_TOKEN
    | \w*PYPI\w*(PASSWORD|PASS|TOKEN|KEY|SECRET)\w*
    # What is, or mints, an OIDC token.
    | \w*(_ID_TOKEN|OIDC)\w* | CI_JOB_JWT\w* | BUILDKITE_AGENT_ACCESS_TOKEN | SYSTEM_ACCESSTOKEN
    """,
    re.IGNORECASE | re.VERBOSE,
)


def without_upload_credentials(variables: Mapping[str, str]) -> dict[str, str]:
    """A CI job often holds a secret under a name of its own too, so values count as well."""
    upload = {name: value for name, value in variables.items() if _UPLOAD_VARIABLE.fullmatch(name)}
    secrets = list(secret_values(upload))
    return {
        name: value
        for name, value in variables.items()
        if name not in upload
        and not re.search(_PYPI_TOKEN, value)
        and not any(_holds(value, secret) for secret in secrets)
    }


def secret_values(variables: Mapping[str, str]) -> Iterator[str]:
    """Line by line, as logs are masked."""
    for name, value in variables.items():
        if _SECRET_VARIABLE.search(name):
            yield from (line for line in value.splitlines() if len(line) >= _SHORTEST_SECRET)


def mask(text: str, secrets: Iterable[str] = ()) -> str:
    """The text without these secrets, credentials in URLs and PyPI tokens."""
    for secret in sorted(filter(None, secrets), key=len, reverse=True):
        text = text.replace(secret, _MASK)
    return _SECRET_TEXT.sub(_MASK, text)


def _holds(value: str, secret: str) -> bool:
    """As the whole value or as a login's password; a weak one may be a word of PATH too."""
    return value.strip() == secret or f":{secret}@" in value
