"""A wheel's bill of materials in CycloneDX, where PEP 770 puts it."""

import json
import posixpath
import uuid
from collections.abc import Sequence
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from urllib.parse import quote, urlencode

from packaging.licenses import InvalidLicenseExpression, canonicalize_license_expression

from wheelgate._src.archives import Member, Wheel, read_archives
from wheelgate._src.archives.names import is_shared_library, unmangled
from wheelgate._src.builders.job import Built, is_pure
from wheelgate._src.builders.repack import add_member
from wheelgate._src.evidence.records import Provisioned

_PLACE = "sboms/wheelgate.cdx.json"
_SCOPES = {"bundled": "required", "library": "excluded"}  # the second was only built against

_Json = dict[str, object]


def with_sbom(built: Built, folder: Path) -> Built:
    """A copy in `folder`. A pure wheel stays as it is, and so does a damaged one, for `check`."""
    if is_pure(built.path):
        return built
    [wheel] = read_archives([built.path])
    if not isinstance(wheel, Wheel) or wheel.faults:
        return built
    text = json.dumps(_document(wheel, built.packages), indent=2) + "\n"
    path = add_member(wheel.path, wheel.dist_info, _PLACE, text.encode(), folder)
    return replace(built, path=path)


def _document(wheel: Wheel, packages: Sequence[Provisioned]) -> _Json:
    """It holds no time, no path of this machine and nothing random."""
    found = [_package(each) for each in packages if each.role in _SCOPES]
    found += [
        _file(member)
        for path, member in wheel.tree.items()
        if member.binary and is_shared_library(path) and path not in wheel.extensions
    ]
    components = {str(each["bom-ref"]): each for each in found}
    inside = sorted(name for name, each in components.items() if each["scope"] == "required")
    project, release = wheel.name.project, str(wheel.name.version)
    purl = f"pkg:pypi/{project}@{quote(release)}"
    own = {"type": "library", "bom-ref": purl, "name": project, "version": release, "purl": purl}
    tool = {"type": "application", "name": "wheelgate", "version": version("wheelgate")}
    content = {
        "metadata": {"component": own, "tools": {"components": [tool]}},
        "components": [components[name] for name in sorted(components)],
        "dependencies": [{"ref": purl, "dependsOn": inside}],
        # What the project vendors as source, or links statically by itself, is not seen.
        "compositions": [{"aggregate": "unknown", "assemblies": [purl]}],
    }
    serial = uuid.uuid5(uuid.NAMESPACE_URL, json.dumps([wheel.file, content]))
    head = {"bomFormat": "CycloneDX", "specVersion": "1.6", "serialNumber": serial.urn}
    return {**head, "version": 1, **content}


def _package(package: Provisioned) -> _Json:
    where = urlencode({"build": package.build, "channel": "conda-forge", "subdir": package.subdir})
    purl = f"pkg:conda/{package.name}@{quote(package.version)}?{where}"
    return {
        "type": "library",
        "bom-ref": purl,
        "name": package.name,
        "version": package.version,
        "scope": _SCOPES[package.role],
        "purl": purl,
        "hashes": [{"alg": "SHA-256", "content": package.sha256}] if package.sha256 else [],
        "licenses": [_licence(package.license)] if package.license else [],
    }


def _file(member: Member) -> _Json:
    return {
        "type": "library",
        "bom-ref": member.name,
        "name": unmangled(posixpath.basename(member.name)),
        "scope": "required",
        "hashes": [{"alg": "SHA-256", "content": member.digest.hex()}],
        "evidence": {"occurrences": [{"location": member.name}]},
    }


def _licence(text: str) -> _Json:
    try:
        return {"expression": canonicalize_license_expression(text)}
    except InvalidLicenseExpression:  # an older recipe's own words
        return {"license": {"name": text}}
