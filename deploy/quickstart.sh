#!/usr/bin/env bash
# From a checkout to a first comparison of this machine's OpenCL devices.
# Arguments go to `collector run --local`.
set -euo pipefail
# shellcheck source=deploy/setup.sh
source "$(dirname "$0")/setup.sh"

ensure_environment collector
if [[ $(agent devices --format json) != *'"device": "'* ]]; then
    say "no OpenCL driver works here; installing the distribution's PoCL, which runs on the CPU"
    install_pocl
fi
say "measuring"
collector run --local --profile quick "$@"
say "next: source $venv/bin/activate, then try \`collector query history\` or \`agent bench\`"
