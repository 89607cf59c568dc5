# shellcheck shell=bash
# Installs what is missing and builds. Sourced by the scripts in tools/.

ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
readonly ROOT

mapfile -t BUILD_PACKAGES < <(awk '/^[a-z]/ { print $1 }' "$ROOT/tools/bootstrap/prerequisites.txt")
readonly BUILD_PACKAGES
readonly CACHE=${XDG_CACHE_HOME:-$HOME/.cache}/tilewright-dev
readonly UV_VERSION=0.13.15
readonly LOCK=$ROOT/tools/bootstrap/requirements.lock

# What the tests of drivers need from Debian.
# shellcheck disable=SC2034
readonly DRIVER_PACKAGES=(
  liboclgrind-dev libvulkan1 mesa-vulkan-drivers oclgrind pocl-opencl-icd
  vulkan-validationlayers
)

step() {
  printf '\n== %s\n' "$*" >&2
}

fail() {
  printf 'error: %s\n' "$*" >&2
  exit 1
}

# Installs those of the given Debian packages that are missing.
install_packages() {
  if ! command -v apt-get >/dev/null; then
    echo "There is no apt-get here, so these are assumed to be installed: $*" >&2
    return
  fi
  local package missing=()
  for package in "$@"; do
    if [[ $(dpkg-query -W -f '${db:Status-Status}\n' "$package" 2>/dev/null) != installed* ]]; then
      missing+=("$package")
    fi
  done
  ((${#missing[@]})) || return 0

  local apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300)
  if ((EUID != 0)); then
    command -v sudo >/dev/null || fail "there is no sudo; as root, run: apt-get install ${missing[*]}"
    apt=(sudo "${apt[@]}")
  fi
  step "Installing with apt-get: ${missing[*]}"
  "${apt[@]}" update >&2
  "${apt[@]}" install -y --no-install-recommends "${missing[@]}" >&2
}

# Installs PoCL, which runs OpenCL on the CPU, unless a driver offers a device.
ensure_device() {
  if [[ $(clinfo --list 2>/dev/null) != *'Device #'* ]]; then
    echo "No OpenCL device was found, so PoCL will provide one on the CPU." >&2
    install_packages pocl-opencl-icd
  fi
}

# Runs uv, which Debian lacks, on the project.
uv() {
  local folder=$CACHE/uv-$UV_VERSION
  install_packages ca-certificates python3 python3-pip
  [[ -x $folder/bin/uv ]] || /usr/bin/python3 -m pip install --quiet --upgrade \
    --root-user-action=ignore --target "$folder" "uv==$UV_VERSION" >&2
  UV_PYTHON_DOWNLOADS=never "$folder/bin/uv" --directory "$ROOT" "$@"
}

# Prints the folder of a virtual environment that holds just one of the groups
# in pyproject.toml, at the locked versions.
python_environment() {
  local folder=$CACHE/venvs/$1 locked=(--constraints "$LOCK")
  [[ $1 != optimum ]] || locked=()
  uv venv --quiet --allow-existing --no-project --python /usr/bin/python3 "$folder" &&
    uv pip install --exact --python "$folder" --group "$1" "${locked[@]}" >&2 &&
    echo "$folder"
}

# Locks every package of every group into the given file, and keeps those
# versions in it that still fit.
lock_python_packages() {
  uv pip compile --quiet --python /usr/bin/python3 --group all --no-annotate \
    --custom-compile-command "tools/lint --fix" --output-file "$1" >/dev/null
}

# Prints one job a core, or fewer where memory is short: compiling a file that
# includes MLIR can take 2 GiB.
parallel_jobs() {
  local bytes limit jobs cores
  bytes=$(($(awk '/^MemAvailable:/ { print $2 }' /proc/meminfo) * 1024))
  limit=$(cat /sys/fs/cgroup/memory.max 2>/dev/null || true)
  if [[ $limit =~ ^[0-9]+$ ]] && ((limit < bytes)); then
    bytes=$limit
  fi
  jobs=$((bytes >> 31))
  cores=$(nproc)
  echo $((jobs < 1 ? 1 : jobs < cores ? jobs : cores))
}

# Prints the folder of conda-forge's SPIRV-Tools, or nothing if it cannot be had.
newer_spirv_tools() {
  PYTHONPATH="$ROOT/tools" /usr/bin/python3 -m bootstrap.conda spirv-tools
}

# Builds the given targets, or everything, into build/.
build() {
  install_packages "${BUILD_PACKAGES[@]}"
  step "Building"
  local newer
  newer=$(newer_spirv_tools)
  cmake -S "$ROOT" --preset default --log-level=WARNING \
    "-DSPIRV-Tools_DIR=${newer:+$newer/lib/cmake/SPIRV-Tools}" >/dev/null
  cmake --build "$ROOT/build" --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(parallel_jobs)}" \
    --target "${@:-all}" >&2
}
