#!/usr/bin/env bash
# Every check, after installing what it needs: tests/run.sh [--all] [PYTEST ARGUMENTS]
#
# --all adds the slow tests, and those that need further drivers, a browser or a fresh install. It
# needs Debian and micromamba, and installs Intel's CPU runtime, which accepts Intel's licence.
# tests/run.sh --spark installs Java and Apache Spark, and runs just the test that needs them.
set -euo pipefail
# shellcheck source=deploy/setup.sh
source "$(dirname "$0")/../deploy/setup.sh"
cd "$checkout"

if [[ ${1:-} == --spark ]]; then
    command -v java >/dev/null || apt_install default-jre-headless
    ensure_environment collector,dev
    pip install -q --disable-pip-version-check 'pyspark>=4,<5'
    exec pytest tests/end_to_end/spark.py
fi

selection=(-m "not heavy")
if [[ ${1:-} == --all ]]; then
    shift
    selection=()
fi

install_system() {
    if [[ ! -f /etc/OpenCL/vendors/pocl.icd ]]; then
        say "installing the distribution's PoCL, which the tests run on"
        install_pocl
    fi
    if ((${#selection[@]} == 0)); then
        command -v chromium >/dev/null || apt_install chromium
        tests/drivers.sh install oclgrind rusticl pocl-6.0 pocl-7.1 intel-2026.2.1
    fi
}
# Beside the rest, unless sudo may have to ask for a password.
if ((EUID == 0)); then install_system & else install_system; true & fi
installing=$!
ensure_environment collector,dev

ruff check .
ruff format --check .
mypy
lint-imports

stubs=$(mktemp -d)
trap 'rm -rf "$stubs"' EXIT
proto/generate.sh "$stubs"
diff -rq -x __pycache__ -x __init__.py -x '*.proto' "$stubs/clfleet_proto/v1" proto/clfleet_proto/v1 ||
    die "the generated stubs are stale; run proto/generate.sh"

# The tests start hundreds of commands, which may be forbidden to keep what they compile.
python -m compileall -q agent collector kernels proto

wait "$installing"
pytest -n 2 --dist worksteal "${selection[@]}" "$@"
