# shellcheck shell=bash
# What scripts/test and scripts/demo share. Source it. It runs on bash 3.2, and speaks only on stderr.

ROOT=$(CDPATH='' cd -- "$(dirname -- "${BASH_SOURCE[0]}")/.." && pwd)
VENV=$ROOT/.venv
ARQ_VENV=$ROOT/.venv-arq
TOOLS=$ROOT/.tools

say() { printf '%s\n' "$*" >&2; }
die() { say "error: $*"; exit 1; }
have() { command -v "$1" >/dev/null 2>&1; }

find_python() {
  local python
  for python in python3 python3.14 python3.13 python3.12 python3.11 python; do
    if "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
      echo "$python"
      return
    fi
  done
  die "found no Python 3.11 or later on PATH."
}

make_venv() {
  local python
  "$VENV/bin/python" -c '' 2>/dev/null && return
  python=$(find_python) || exit
  say "Making $VENV"
  # pip comes later, because Debian's Python can make an environment even where it cannot put pip in it.
  "$python" -m venv --clear --without-pip "$VENV"
}

# Dependency groups need pip 25.1.
install_pip() {
  [ ! -e "$VENV/.has-pip-25.1" ] || return 0
  if "$VENV/bin/python" -m pip --version >/dev/null 2>&1 || "$VENV/bin/python" -m ensurepip >/dev/null 2>&1; then
    pip_install 'pip>=25.1'
  else
    "$(find_python)" -m pip --python "$VENV/bin/python" install --quiet 'pip>=25.1' >&2 ||
      die "this Python has no pip. On Debian or Ubuntu, install python3-venv."
  fi
  touch "$VENV/.has-pip-25.1"
}

pip_install() {
  (cd "$ROOT" && "$VENV/bin/python" -m pip install --quiet --disable-pip-version-check "$@" >&2)
}

# setup_python PURPOSE PIP_ARGUMENTS...: installs again only if pyproject.toml changed or the checkout moved.
setup_python() {
  local purpose=$1 stamp=$VENV/.installed-for-$1 wanted
  shift
  make_venv
  wanted="$ROOT $* $(cksum <"$ROOT/pyproject.toml")"
  if [ "$(cat "$stamp" 2>/dev/null)" != "$wanted" ]; then
    say "Installing the packages for the $purpose"
    install_pip
    pip_install "$@"
    echo "$wanted" >"$stamp"
  fi
  export PATH=$VENV/bin:$PATH
}

# arq holds redis-py below 6, and the other tests are to run on the newest. It borrows the pip of $VENV.
setup_arq() {
  local stamp=$ARQ_VENV/.installed wanted
  wanted="$ROOT $(cksum <"$ROOT/pyproject.toml")"
  if [ "$(cat "$stamp" 2>/dev/null)" != "$wanted" ] || ! "$ARQ_VENV/bin/python" -c '' 2>/dev/null; then
    say "Installing the packages for the tests with arq"
    VENV=$ARQ_VENV make_venv
    (cd "$ROOT" && "$VENV/bin/python" -m pip --python "$ARQ_VENV/bin/python" install --quiet --no-compile \
      --disable-pip-version-check --editable '.[arq]' --group arq-tests >&2)
    echo "$wanted" >"$stamp"
  fi
}

# The tests import only part of what is installed, so Python compiles that as they do, and must be allowed to keep it.
setup_dev_packages() {
  unset PYTHONDONTWRITEBYTECODE
  local frameworks=pydantic-ai,openai-agents,langgraph
  setup_python tests --no-compile --group dev --editable \
    ".[$frameworks,archive,openai,anthropic,mcp,openapi,otel,prometheus,server,terminal]"
}

# Both environments at once, since pip uses one core.
setup_test_packages() {
  make_venv
  install_pip
  setup_arq &
  local arq=$!
  setup_dev_packages
  wait "$arq"
}

# Prints the version line of a server on PATH that is new enough.
server_version() {
  local program
  for program in redis-server valkey-server; do
    "$program" --version 2>/dev/null | grep -E ' v=([7-9]|[1-9][0-9])\.' && return
  done
  return 1
}

# Unpacked and not installed, so it needs no root and starts no service.
redis_from_debian() (
  have apt-get && have dpkg-deb || exit
  dir=$TOOLS/debian
  mkdir -p "$dir/lists/partial" "$dir/cache/archives/partial" || exit
  apt=(apt-get -qq -o "Dir::State::Lists=$dir/lists" -o "Dir::Cache=$dir/cache" -o Debug::NoLocking=1)
  "${apt[@]}" update
  # --reinstall, because the package may be installed and yet not be on PATH.
  "${apt[@]}" install --yes --download-only --reinstall --no-install-recommends redis-tools || exit
  for package in "$dir"/cache/archives/*.deb; do
    dpkg-deb --extract "$package" "$dir" || exit
  done
  rm -rf "$dir/lists" "$dir/cache"
  # Debian ships the server under this name, and the name it is called by picks what it does.
  ln -sf redis-check-rdb "$dir/usr/bin/redis-server" || exit
  for program in redis-server redis-cli; do
    rm -f "$TOOLS/bin/$program"
    cat >"$TOOLS/bin/$program" <<WRAPPER
#!/bin/sh
usr=\${0%/*}/../debian/usr
for lib in "\$usr"/../lib/*-linux-* "\$usr"/lib/*-linux-*; do
  export LD_LIBRARY_PATH="\$lib\${LD_LIBRARY_PATH:+:\$LD_LIBRARY_PATH}"
done
exec "\$usr/bin/$program" "\$@"
WRAPPER
    chmod +x "$TOOLS/bin/$program"
  done
)

redis_from_conda_forge() {
  local conda
  for conda in micromamba mamba conda; do
    if have "$conda" && "$conda" create --yes --quiet --prefix "$TOOLS/conda" --override-channels \
      --channel conda-forge 'redis-server>=7'; then
      ln -sf ../conda/bin/redis-server ../conda/bin/redis-cli "$TOOLS/bin/"
      return
    fi
  done
  return 1
}

# Homebrew starts a service only when asked to.
redis_from_homebrew() {
  have brew && brew install redis && ln -sf "$(brew --prefix redis)"/bin/redis-{server,cli} "$TOOLS/bin/"
}

# get_redis FUNCTION WHOSE
get_redis() {
  "$1" </dev/null >>"$TOOLS/redis.log" 2>&1 || return
  hash -r
  server_version >/dev/null || return
  say "Got $2 build of Redis, as $TOOLS/bin/redis-server"
}

# setup_redis WHAT_FAKEREDIS_LEAVES_OUT
setup_redis() {
  local version
  server_version >/dev/null || export PATH=$TOOLS/bin:$PATH
  if ! server_version >/dev/null; then
    say "Found no redis-server 7.0 or later on PATH; getting one"
    mkdir -p "$TOOLS/bin"
    : >"$TOOLS/redis.log"
    get_redis redis_from_debian "Debian's" ||
      get_redis redis_from_conda_forge "conda-forge's" ||
      get_redis redis_from_homebrew "Homebrew's" ||
      say "Could not get one with apt-get, conda or brew; see $TOOLS/redis.log"
  fi
  if version=$(server_version); then
    say "Using ${version%% sha=*}"
  elif [ "${CI:-}" = true ]; then
    die "CI needs a real redis-server."
  else
    say "Using fakeredis instead: $1"
  fi
}
