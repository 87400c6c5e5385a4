"""A project's name and version, before anything is built."""

import tempfile
from contextlib import suppress
from email import message_from_bytes
from pathlib import Path

from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from wheelgate._src.base.errors import InputError
from wheelgate._src.base.progress import progress
from wheelgate._src.base.state import logs_folder
from wheelgate._src.builders.failure import BuildFailure
from wheelgate._src.builders.job import Job, constraints_of
from wheelgate._src.builders.sdist import build_sdist, checkout_backend, unpack
from wheelgate._src.project.settings import Settings, declared


def identify(settings: Settings) -> tuple[str, Version]:
    """The normalized name and the version. Raises BuildFailure if the backend cannot tell."""
    project = settings.project.resolve()
    name, version = declared(project, "name"), declared(project, "version")
    if not (name and version):
        progress("asking the build backend for the version")
        with tempfile.TemporaryDirectory(prefix="wheelgate-") as scratch:
            job = Job(
                project=project,
                into=project / "dist",
                scratch=Path(scratch).resolve(),
                logs=logs_folder(project / "dist"),
                constraints=constraints_of(settings),
            )
            fields = message_from_bytes(_metadata_file(job).read_bytes())
        name, version = fields.get("Name", ""), fields.get("Version", "")
    try:
        return canonicalize_name(name), Version(version)
    except InvalidVersion:
        raise InputError(f"The version of {name} is {version!r}. Give it one like 1.0.") from None


def _metadata_file(job: Job) -> Path:
    # The hook is optional, and may need libraries that only a container has.
    with suppress(BuildFailure):
        backend = checkout_backend(job)
        backend.install_requirements("wheel")
        if folder := backend.prepare_metadata():
            return folder / "METADATA"
    return unpack(build_sdist(job).path, job.new_folder()) / "PKG-INFO"
