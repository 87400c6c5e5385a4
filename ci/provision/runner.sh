#!/bin/bash
# Installs on one of GitHub's Linux runners what the tests need beyond ci/locks/.
# Arguments name more packages for apt.
set -euo pipefail

sudo apt-get update -qq
sudo apt-get install -y -qq --no-install-recommends graphviz qemu-user wine wine64 "$@"
# One test mounts a small disk, in a user namespace.
sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
tools=$RUNNER_TEMP/tools
conda create -qy -p "$tools" --override-channels -c conda-forge actionlint=1.7.12 micromamba
sudo ln -s "$tools/bin/actionlint" "$tools/bin/micromamba" /usr/local/bin/
