# shellcheck shell=bash
# Sourced by the other scripts. Installs only what is missing, and writes only to stderr.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
cache=${XDG_CACHE_HOME:-$HOME/.cache}/jacfuzz

# need_packages PACKAGE...: installs those of these Debian packages that are missing.
need_packages() {
  if ! command -v dpkg-query >/dev/null; then
    echo "This is not Debian, so install the equivalents of these yourself: $*" >&2
    return
  fi
  local package missing=() as_root=()
  for package in "$@"; do
    if [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) != installed* ]]; then
      missing+=("$package")
    fi
  done
  ((${#missing[@]} > 0)) || return 0
  if ((EUID != 0)); then
    if ! command -v sudo >/dev/null; then
      echo "As root, run: apt-get update && apt-get install ${missing[*]}" >&2
      return 2
    fi
    as_root=(sudo)
  fi
  echo "Installing ${missing[*]}" >&2
  local apt=("${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300)
  # An unrelated source that fails should not stop the install.
  "${apt[@]}" update >&2 || true
  "${apt[@]}" install -y --no-install-recommends "${missing[@]}" >&2
}

need_build_tools() {
  local packages
  mapfile -t packages <"$root/cmake/debian-packages.txt"
  need_packages "${packages[@]}" cmake ninja-build libgtest-dev
}

# build_in FOLDER [CMAKE_OPTION...] -- TARGET...
build_in() {
  local folder=$root/$1 options=()
  shift
  while [[ $1 != -- ]]; do
    options+=("$1")
    shift
  done
  shift
  need_build_tools
  # A cache that names another folder comes from a checkout that was moved or copied.
  if [[ ! -f $folder/build.ninja ]] ||
    ! grep -qsxF "CMAKE_HOME_DIRECTORY:INTERNAL=$root" "$folder/CMakeCache.txt"; then
    options+=("-DCMAKE_CXX_COMPILER=$(command -v clang++-19 || echo clang++)")
    if command -v ccache >/dev/null; then options+=(-DCMAKE_CXX_COMPILER_LAUNCHER=ccache); fi
    cmake --fresh -S "$root" -B "$folder" -G Ninja --log-level=WARNING "${options[@]}" >&2
  fi
  cmake --build "$folder" --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}" --target "$@" >&2
}

# Puts pytest, ruff, mypy and the tests' libraries on the PATH.
need_python_tools() {
  local venv=$cache/venv requirements=$root/tests/requirements.txt
  if ! cmp -s "$requirements" "$venv/requirements.txt" || ! "$venv/bin/python" -c '' 2>/dev/null; then
    need_packages python3 python3-venv ca-certificates
    echo "Installing the Python tools into $venv" >&2
    python3 -m venv --clear "$venv" >&2
    "$venv/bin/python" -m pip install --quiet --disable-pip-version-check -r "$requirements" >&2
    # Last, so that an install that was cut short is done again.
    cp "$requirements" "$venv/requirements.txt"
  fi
  export PATH=$venv/bin:$PATH
}
