name: test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04, ubuntu-26.04, macos-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - name: Install the programs, on Linux
        if: runner.os == 'Linux'
        run: |
          sudo apt-get update
          sudo apt-get install -y bubblewrap busybox-static jq redis-server
          sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - name: Install the programs, on macOS
        if: runner.os == 'macOS'
        run: brew install coreutils flock jq
      - run: ./run test
        env:
          PYTHON: python
          # With CI set, a skipped test fails the run. macOS has no bubblewrap, so it must skip some.
          CI: ${{ runner.os == 'Linux' && 'true' || '' }}
