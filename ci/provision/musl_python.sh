#!/bin/bash
# Builds CPython 3.11 for musl on x86_64, which conda-forge lacks, and prints the command that starts
# it. It takes about 3 CPU minutes once:
#   python ci/release.py --builder zig --targets all --also-python "$(ci/provision/musl_python.sh)"
#
# Needs Debian 12, and: apt-get install musl-tools make
set -euo pipefail
cd "$(dirname "$0")/../.."
. ci/provision/common.sh
require musl-gcc make
prefix=$provisioned/musl

# apt-get against other suites of the machine's own mirror, leaving the system's state alone.
private_apt() {
  apt-get -qq -o Dir::Etc::SourceList="$PWD/sources.list" -o Dir::Etc::SourceParts=- \
    -o Dir::State::Lists="$PWD/lists" -o Dir::Cache="$PWD/cache" \
    -o APT::Sandbox::User="$(id -un)" "$@"
}

unpack_python_source() {
  # shellcheck disable=SC2016
  mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sort -u | head -n 1)
  mkdir -p lists/partial cache
  printf 'deb-src %s bookworm main\ndeb %s trixie main\n' "$mirror" "$mirror" >sources.list
  private_apt update
  private_apt source --download-only python3.11
  tar -xf python3.11_*.orig.tar.?z --strip-components=1
}

build_python() { # PREFIX
  # NumPy's bundled libraries use RELR relocations, on which Debian 12's musl 1.2.3 crashes.
  private_apt download musl/trixie
  rm -rf "$1/libc" "$1/python"
  dpkg -x musl_*.deb "$1/libc"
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

# Debian has no zlib for musl, and numpy.random imports the module.
build_zlib() { # PREFIX
  private_apt source --download-only zlib
  mkdir zlib
  tar -xf zlib_*.orig.tar.* -C zlib --strip-components=1
  musl-gcc -shared -fPIC -I zlib -I "$1/python/include/python3.11" -I Include/internal \
    Modules/zlibmodule.c zlib/{adler32,crc32,deflate,inffast,inflate,inftrees,trees,zutil}.c \
    -o "$1/python/lib/python3.11/lib-dynload/zlib.so"
}

for_musl() { # PART
  [ -e "$prefix/$1-ready" ] && return
  echo "Building $1 for musl (log: $prefix/$1.log)" >&2
  rm -rf "$prefix/source"
  mkdir -p "$prefix/source"
  (cd "$prefix/source"; unpack_python_source; "build_$1" "$prefix") >"$prefix/$1.log" 2>&1
  rm -rf "$prefix/source"
  touch "$prefix/$1-ready"
}

for_musl python
for_musl zlib
printf '%q %q\n' "$prefix/libc/usr/lib/x86_64-linux-musl/libc.so" "$prefix/python/bin/python3.11"
