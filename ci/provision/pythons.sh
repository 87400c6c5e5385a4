#!/bin/bash
# Installs CPython 3.11 to 3.13 for this machine (Debian 12, x86_64), 3.12 for aarch64 and 3.11 for
# musl, as DIR/NAME/ with a file `ready` in each. What is ready is kept.
#
# Needs micromamba, and: apt-get install qemu-user libc6-arm64-cross musl-tools make
# Usage: pythons.sh DIR
set -euo pipefail
mkdir -p "${1:?usage: pythons.sh DIR}"
cd "$1"

# apt-get against other suites of the machine's own mirror, leaving the system's state alone.
private_apt() {
  apt-get -qq -o Dir::Etc::SourceList="$PWD/sources.list" -o Dir::Etc::SourceParts=- \
    -o Dir::State::Lists="$PWD/lists" -o Dir::Cache="$PWD/cache" \
    -o APT::Sandbox::User="$(id -un)" "$@"
}

build_musl_python() { # PREFIX
  # shellcheck disable=SC2016
  mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sort -u | head -n 1)
  mkdir -p lists/partial cache
  printf 'deb-src %s bookworm main\ndeb %s trixie main\n' "$mirror" "$mirror" >sources.list
  private_apt update
  # NumPy's bundled libraries use RELR relocations, on which Debian 12's musl 1.2.3 crashes.
  private_apt download musl/trixie
  dpkg -x musl_*.deb "$1/libc"
  private_apt source --download-only python3.11
  tar -xf python3.11_*.orig.tar.?z --strip-components=1
  cat >musl-cc <<'EOF'
#!/bin/sh
case "$1" in *-print-multiarch) exec echo x86_64-linux-musl;; esac
exec musl-gcc "$@"
EOF
  chmod +x musl-cc
  PATH="$PWD:$PATH"
  ./configure CC=musl-cc CFLAGS=-O0 OPT=-DNDEBUG --prefix=/python --with-pkg-config=no \
    --without-ensurepip --disable-test-modules
  make -j"$(nproc)"
  make install DESTDIR="$PWD/staged"
  mv staged/python "$1/python"
}

conda_python() { # NAME PLATFORM VERSION
  [ -e "$1/ready" ] && return
  echo "Installing CPython $3 for $2"
  rm -rf "$1"
  micromamba create -qy -p "$PWD/$1" --platform "$2" -c conda-forge "python=$3"
  touch "$1/ready"
}

for version in 3.11 3.12 3.13; do conda_python "$version" linux-64 "$version"; done
conda_python aarch64 linux-aarch64 3.12

if [ ! -e musl/ready ]; then
  prefix=$PWD/musl
  rm -rf "$prefix"
  mkdir -p "$prefix/source"
  echo "Building CPython 3.11 for musl, about 3 CPU minutes (log: $prefix/build.log)"
  (cd "$prefix/source"; build_musl_python "$prefix") >"$prefix/build.log" 2>&1
  rm -rf "$prefix/source"
  touch musl/ready
fi
