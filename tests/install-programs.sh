#!/usr/bin/env bash
# Installs whichever of PostgreSQL, Redis, Chromium, dciodvfy, the sandbox's programs, SeaweedFS, Caddy and
# Docker Compose the tests would not find.
# With --long, PgBouncer, TeX with its fonts, pdftotext and llama.cpp too.
set -euo pipefail
cd "$(dirname "$0")/.."
PATH="$PWD/.venv/programs/bin:$PWD/.venv/llama/bin:$PATH"

have() { for name in "$@"; do command -v "$name" >/dev/null && return; done; return 1; }
have_compose() { docker compose version >/dev/null 2>&1 || docker-compose version --short 2>/dev/null | grep -qv '^1\.'; }
have_bubblewrap() { bwrap --version 2>/dev/null | grep -Eq ' (0\.(1[1-9]|[2-9][0-9])|[1-9][0-9]*)\.'; } # 0.11 or later.
have_static_busybox() { have busybox && ! ldd "$(command -v busybox)" >/dev/null 2>&1; }

missing=()
have initdb || compgen -G '/usr/lib/postgresql/*/bin/initdb' >/dev/null || missing+=(postgresql)
have redis-server || missing+=(redis-server)
have chromium chromium-browser google-chrome || missing+=(chromium)
have dciodvfy || missing+=(dicom3tools)
have_bubblewrap || missing+=(bubblewrap)
have skopeo || missing+=(skopeo)
have umoci || missing+=(umoci)
have_static_busybox || missing+=(busybox-static)
if [[ ${1-} == --long ]]; then
  have pgbouncer /usr/sbin/pgbouncer || missing+=(pgbouncer)
  have pdftotext || missing+=(poppler-utils)
  { have xelatex && kpsewhich luaotfload.sty >/dev/null; } || missing+=(texlive-xetex texlive-luatex lmodern)
  fc-list 2>/dev/null | grep 'Noto Serif CJK' >/dev/null || missing+=(fonts-noto-cjk fonts-noto-core)
fi

if ((${#missing[@]})); then
  if ! have apt-get; then
    echo "The tests need these programs on PATH: ${missing[*]}" >&2
    exit 1
  fi
  as_root=(env DEBIAN_FRONTEND=noninteractive)
  ((EUID == 0)) || as_root=(sudo "${as_root[@]}")
  "${as_root[@]}" apt-get update -qq
  "${as_root[@]}" apt-get install -y -qq "${missing[@]}" >/dev/null
fi

# Debian 12 has no SeaweedFS, an old Caddy, and only Compose 1. Without one of them, its tests skip.
wanted=()
have weed || wanted+=(seaweedfs)
have caddy || wanted+=(caddy)
have_compose || wanted+=(docker-compose)
have_bubblewrap || wanted+=('bubblewrap>=0.11') # Some releases of Debian and Ubuntu have an older one.
if ((${#wanted[@]})) && have micromamba; then
  [[ -d .venv/programs/conda-meta ]] && verb=install || verb=create
  micromamba "$verb" --yes --quiet --prefix "$PWD/.venv/programs" --channel conda-forge "${wanted[@]}"
fi

if [[ ${1-} == --long ]] && ! have llama-server; then
  if ! have micromamba; then
    echo "The long tests need llama-server on PATH, or micromamba to install it with." >&2
    exit 1
  fi
  micromamba create --yes --quiet --prefix "$PWD/.venv/llama" --channel conda-forge 'llama.cpp=*=cpu*'
fi
