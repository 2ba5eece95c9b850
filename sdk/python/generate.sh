#!/bin/sh
# Generates the Python SDK into sdk/python/gen, with tools in a virtual environment under .cache/.
# Run it as `npm run sdk:python`, which puts buf on PATH.
set -eu
cd "$(dirname "$0")/../.."
venv="$PWD/.cache/python"

[ -x "$venv/bin/pip" ] || python3 -m venv "$venv"
"$venv/bin/python3" -m pip install --quiet --disable-pip-version-check --requirement sdk/python/requirements.txt
PATH="$venv/bin:$PATH" buf generate proto --template sdk/python/buf.gen.yaml --output sdk/python/gen --clean \
  --path proto/towline/v1 --path proto/towline/conformance/v1
