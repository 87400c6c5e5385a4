#!/bin/bash
# Runs the tests that need podman: tapeflow through the real cibuildwheel, in a stand-in image.
# Arguments go to pytest.
#
# Needs root, micromamba, and: apt-get install podman runc debootstrap
set -euo pipefail
cd "$(dirname "$0")/.."
. ci/provision/common.sh
require micromamba podman runc debootstrap

version=$(python3 -c 'import sys; print("%d.%d" % sys.version_info[:2])')
store=$provisioned/builder-$version
ci/provision/builder_image.sh "$store" "$version"

export CONTAINERS_CONF=$store/containers.conf CONTAINERS_STORAGE_CONF=$store/storage.conf
exec python3 ci/test.py tests/release -m podman "$@"
