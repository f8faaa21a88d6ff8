#!/usr/bin/env bash
# Compile the .proto files into Python stubs, in place or under the folder given.
# Needs the dev environment on PATH.
set -euo pipefail
here=$(dirname "$0")
out=${1:-$here}
python -m grpc_tools.protoc "-I$here" "--python_out=$out" "--mypy_out=quiet:$out" \
    "$here"/clfleet_proto/v1/*.proto
python -m grpc_tools.protoc "-I$here" "--grpc_python_out=$out" "--mypy_grpc_out=quiet:$out" \
    "$here"/clfleet_proto/v1/{fleet,admin}.proto
