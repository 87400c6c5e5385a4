#!/bin/bash
# Rehearses tapeflow's Linux wheels with no container: zig builds for manylinux x86_64 and aarch64
# and musllinux x86_64, and the smoke tests run on CPython 3.11 to 3.13, under qemu, and on musl.
# Arguments go to ci/release.py.
#
# Needs Debian 12 on x86_64, micromamba, and:
#   apt-get install qemu-user libc6-arm64-cross musl-tools make
set -euo pipefail
cd "$(dirname "$0")/.."
. ci/provision/common.sh
require micromamba qemu-aarch64 qemu-x86_64 musl-gcc make

pythons=$provisioned/pythons
ci/provision/pythons.sh "$pythons"

# Name the CPU: on qemu 7.2's default one for aarch64, NumPy's matmul returns NaN.
PATH=$PATH:$pythons/3.11/bin:$pythons/3.12/bin:$pythons/3.13/bin exec python3 ci/release.py \
  --builder zig \
  --targets 'cp31{1,2,3}-manylinux_x86_64 cp312-manylinux_aarch64 cp311-musllinux_x86_64' \
  --python "'$pythons/3.11/bin/python'" \
  --python "'$pythons/3.12/bin/python'" \
  --python "'$pythons/3.13/bin/python'" \
  --python "qemu-x86_64 -cpu Nehalem '$pythons/3.11/bin/python3.11'" \
  --python "qemu-aarch64 -cpu cortex-a72 -L /usr/aarch64-linux-gnu '$pythons/aarch64/bin/python3.12'" \
  --python "'$pythons/musl/libc/usr/lib/x86_64-linux-musl/libc.so' '$pythons/musl/python/bin/python3.11'" \
  "$@"
