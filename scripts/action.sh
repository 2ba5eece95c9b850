#!/usr/bin/env bash
# The test step of action.yml, which passes its inputs as INPUT_ variables.
set -euo pipefail
# Lists are split at white space, and never taken as patterns of file names.
set -f

reports=${INPUT_REPORTS:-towline-reports}
args=("${INPUT_ROLE:-}" --json "$reports/report.json" --junit "$reports/report.xml" --html "$reports/report.html")
args+=(--schedules "$reports")
for network in ${INPUT_NETWORKS:-}; do args+=(--network "$network"); done
for flag in ${INPUT_FLAGS:-}; do args+=("$flag"); done
if [ -n "${INPUT_BASELINE:-}" ]; then args+=(--baseline "$INPUT_BASELINE"); fi
if [ -n "${INPUT_URL:-}" ]; then args+=(--url "$INPUT_URL"); fi
if [ -n "${INPUT_COMMAND:-}" ]; then args+=(-- bash -c "$INPUT_COMMAND"); fi

# The report quotes the subject, and the runner would obey a workflow command in it.
pause=$(node -p 'crypto.randomUUID()')
echo "::stop-commands::$pause"
trap 'echo "::$pause::"' EXIT
node "$(dirname "$0")/../dist/cli/main.js" conformance "${args[@]}" 2>&1
