# shellcheck shell=bash
# Sourced by deploy/quickstart.sh and tests/run.sh. Each function does nothing if it has been done.

checkout=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
venv=$checkout/.venv

say() { echo "clfleet: $*" >&2; }
die() { say "$@"; exit 2; }

as_root() {
    if ((EUID == 0)); then "$@"
    elif command -v sudo >/dev/null; then sudo "$@"
    else die "this step needs root, and there is no sudo; run as root: $*"; fi
}

apt_install() {
    as_root apt-get update -qq || true # one dead mirror need not stop the install
    as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends \
        -o DPkg::Lock::Timeout=600 "$@" >/dev/null
}

is_new_enough() { "$1" -c 'import sys; sys.exit(sys.version_info < (3, 15))' 2>/dev/null; }

find_python() {
    local python
    for python in ${PYTHON:-python3 python3.15}; do
        if is_new_enough "$python"; then
            echo "$python"
            return
        fi
    done
    die "needs Python 3.15 or later; install it, or name it in PYTHON"
}

# ensure_environment EXTRAS: .venv with this checkout installed in it, and on PATH.
ensure_environment() {
    local python stamp=$venv/installed-$1 wanted
    wanted="$checkout $(cksum <"$checkout/pyproject.toml")"
    if [[ $(cat "$stamp" 2>/dev/null) != "$wanted" ]]; then
        if [[ $(head -n 1 "$venv/bin/pip" 2>/dev/null) != *"$venv"* ]] ||
            ! is_new_enough "$venv/bin/python"; then
            python=$(find_python) || exit
            if ! "$python" -c 'import ensurepip' 2>/dev/null && command -v apt-get >/dev/null; then
                say "installing the distribution's python3-venv, which this Python lacks"
                apt_install "$(basename "$python")-venv"
            fi
            say "making the environment $venv"
            "$python" -m venv --clear "$venv"
        fi
        say "installing clfleet[$1] into it"
        "$venv/bin/python" -m pip install -q --disable-pip-version-check -e "${checkout}[$1]"
        echo "$wanted" >"$stamp"
    fi
    export PATH=$venv/bin:$PATH
}

install_pocl() {
    if command -v apt-get >/dev/null; then apt_install pocl-opencl-icd binutils
    elif command -v dnf >/dev/null; then as_root dnf install -q -y pocl binutils
    elif command -v zypper >/dev/null; then as_root zypper -n -q install pocl binutils
    elif command -v pacman >/dev/null; then as_root pacman -S --noconfirm --needed pocl binutils
    else die "no known package manager; install an OpenCL driver such as PoCL, and run this again"
    fi
}
