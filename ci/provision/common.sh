# shellcheck shell=bash

# Outside the checkout, since it takes minutes to fill and serves every clone.
# shellcheck disable=SC2034
provisioned=${XDG_CACHE_HOME:-$HOME/.cache}/tapeflow-ci

require() { # PROGRAM...
  for program; do
    command -v "$program" >/dev/null && continue
    echo "$0: error: there is no $program. The top of this script says what to install." >&2
    exit 2
  done
}
