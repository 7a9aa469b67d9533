# Builds and tests the packages and the container image, and keeps them as the run's artifacts.
# It publishes nothing.
name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  packages:
    name: ${{ matrix.platform }}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        include:
          - { platform: linux-x64, runner: ubuntu-24.04 }
          - { platform: linux-arm64, runner: ubuntu-24.04-arm }
          - { platform: darwin-x64, runner: macos-15-intel }
          - { platform: darwin-arm64, runner: macos-15 }
    env:
      RUSTUP_TOOLCHAIN: "1.95"
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - uses: actions/setup-node@v5
        with:
          node-version: 22
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - run: scripts/package
      - run: scripts/test-packages

      - name: Build the image around the same binary, and run it
        if: runner.os == 'Linux'
        env:
          PLATFORM: ${{ matrix.platform }}
        run: |
          install -D target/package-build/*/dist/botpace "$RUNNER_TEMP/built/installed/bin/botpace"
          docker buildx build --build-context "build=$RUNNER_TEMP/built" --tag botpace --load .
          docker run --rm botpace check
          docker save botpace | gzip >"dist/image-$PLATFORM.tar.gz"

      - uses: actions/upload-artifact@v4
        with:
          name: botpace-${{ matrix.platform }}
          path: dist/
          if-no-files-found: error
