name: ci

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
          micromamba-binary-path: ${{ runner.temp }}/bin/micromamba
      - name: Let the tests' ordinary user reach the checkout and make namespaces
        run: |
          chmod o+x "$HOME"
          sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - name: Run everything, as root so that no test is skipped
        run: sudo env CI=true "PATH=$RUNNER_TEMP/bin:$PATH" .ci/run
