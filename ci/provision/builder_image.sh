#!/bin/bash
# Assembles a local image in which the real cibuildwheel runs, without pulling anything, and keeps
# it in a podman store of its own under DIR. An image that is there already is kept.
#
# The image is a stand-in, not manylinux: Debian 12 (glibc 2.36, g++ 12) with conda-forge's
# CPython. It exercises cibuildwheel and our settings. Never publish the wheels that it builds.
#
# Needs root, micromamba, and: apt-get install podman runc debootstrap
# Usage: builder_image.sh DIR PYTHON_VERSION
set -euo pipefail
mkdir -p "${1:?usage: builder_image.sh DIR PYTHON_VERSION}"
dir=$(realpath "$1") version=$2 image=localhost/builder-stand-in
root=$dir/rootfs

# crun rejects hybrid cgroups, and podman's default limits may be above the host's.
cat >"$dir/containers.conf" <<EOF
[containers]
netns = "host"
default_ulimits = ["nofile=4096:4096", "nproc=4096:4096"]
[engine]
runtime = "runc"
cgroup_manager = "cgroupfs"
events_logger = "file"
EOF
cat >"$dir/storage.conf" <<EOF
[storage]
driver = "vfs"
graphroot = "$dir/storage"
runroot = "$dir/run"
EOF
export CONTAINERS_CONF=$dir/containers.conf CONTAINERS_STORAGE_CONF=$dir/storage.conf
podman image exists "$image" && exit

echo "Assembling $image, about 2 minutes"
rm -rf --one-file-system "$root"
debootstrap --variant=minbase --include=g++,make,ca-certificates bookworm "$root" >/dev/null
certs=/etc/ssl/certs/ca-certificates.crt
cp "$certs" "$root$certs"  # trust what the host trusts

prefix=/opt/python/cp${version/./}-cp${version/./}
micromamba create -qy -c conda-forge -p "$root$prefix" --relocate-prefix "$prefix" \
  --always-copy "python=$version" pip
# cibuildwheel runs its own small scripts with this path; any CPython will do.
ln -s "$prefix" "$root/opt/python/cp39-cp39"

podman run --rm --env PIP_CERT="$certs" --rootfs "$root" /bin/sh -ec "
  $prefix/bin/python -m pip install -q --no-cache-dir build
  $prefix/bin/python -m venv /opt/tools
  /opt/tools/bin/pip install -q --no-cache-dir auditwheel patchelf uv
  for tool in auditwheel patchelf uv; do ln -s /opt/tools/bin/\$tool /usr/local/bin/; done"

tar -C "$root" --exclude='./var/cache/apt/archives/*.deb' -c . |
  podman import --change "ENV PATH=/usr/local/bin:/usr/bin:/bin" \
    --change "ENV SSL_CERT_FILE=$certs" --change "ENV PIP_CERT=$certs" - "$image"
rm -rf --one-file-system "$root"
