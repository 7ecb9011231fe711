#!/usr/bin/env bash
# The Python example reconstructs an archive through the API alone.
# shellcheck source=tests/deploy/support.sh
source "$(dirname "$0")/support.sh"

start_service
splatkiln-example-scene scene
tar cf scene.tar scene
"$root/examples/generate-python" api
# Debian's own Python, for which its gRPC package is installed.
PYTHONPATH=api /usr/bin/python3 "$root/examples/reconstruct.py" "$SPLATKILN_SERVER" scene.tar model.ply 20
expect_model model.ply
