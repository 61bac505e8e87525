# This workflow has not been run yet. `.ci/run` is what is known to work, on Debian.
name: CI

on:
  push:
    branches: [main]
  pull_request:
  schedule:
    # Weekly, since a new release of a dependency can break an unchanged commit.
    - cron: "17 4 * * 1"

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    # Ubuntu has no firefox-esr package, and its Chromium is a snap.
    container: python:3.11-bookworm
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      # .ci/run fetches the newest Python with it.
      - uses: mamba-org/setup-micromamba@v2
      - uses: actions/setup-node@v4
        with:
          node-version: 20
      - run: .ci/run

  track-a-song:
    strategy:
      fail-fast: false
      matrix:
        os: [macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 15
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.14"
      - run: python -m pip install .
      - name: Track the demo song, alone and as a library on two workers
        working-directory: ${{ runner.temp }}
        run: |
          musicality demo
          mkdir music && cp demo.wav music/a.wav && cp demo.wav music/b.wav
          musicality track music -o beats --jobs 2 -f beats -f rekordbox -f click-mp3
          python -c "import musicality; assert abs(musicality.read_beats('beats/b.beats').tempo - 112) < 0.5"
