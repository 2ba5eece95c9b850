name: Towline conformance
description: Tests a Towline client or server against the specification. Needs Node 20.19 or later on a Linux or macOS runner.
branding:
  icon: check-circle
  color: blue

inputs:
  role:
    description: What to test, client or server.
    required: true
  command:
    description: The shell command that starts the adapter. Give this or url.
  url:
    description: The base URL of a running server. Give this or command.
  token:
    description: The bearer token for url.
  networks:
    description: Names of networks, separated by white space. By default, the suite's own choice.
  baseline:
    description: A file of known failures.
  flags:
    description: More flags for towline conformance, separated by white space, such as --seed 1 --budget 120.
  reports:
    description: The folder for report.json, report.xml, report.html and the schedules of failures.
    default: towline-reports

runs:
  using: composite
  steps:
    - name: Build the suite
      shell: bash
      working-directory: ${{ github.action_path }}
      run: npm ci --ignore-scripts --no-audit --no-fund && npm run --silent build
    # Inputs go through the environment, so that none is read as a part of the script.
    - name: Test
      shell: bash
      env:
        INPUT_ROLE: ${{ inputs.role }}
        INPUT_COMMAND: ${{ inputs.command }}
        INPUT_URL: ${{ inputs.url }}
        INPUT_NETWORKS: ${{ inputs.networks }}
        INPUT_BASELINE: ${{ inputs.baseline }}
        INPUT_FLAGS: ${{ inputs.flags }}
        INPUT_REPORTS: ${{ inputs.reports }}
        TOWLINE_TOKEN: ${{ inputs.token }}
      run: bash "$GITHUB_ACTION_PATH/scripts/action.sh"
