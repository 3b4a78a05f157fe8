name: CI

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:

permissions:
  contents: read

env:
  RUSTUP_TOOLCHAIN: "1.95"

jobs:
  checks:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
      # The tests' own guest is made of Debian's packages, which this runner cannot install.
      - uses: helm/kind-action@v1
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --component clippy,rustfmt
      - run: sudo apt-get update
      - run: DEVLOOP_TEST_NODES_KUBECONFIG=$HOME/.kube/config .ci/run
      - name: Check for security advisories
        run: PATH=$PWD/.tools/bin:$PATH cargo deny check advisories

  binaries:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { name: linux-x86_64, os: ubuntu-22.04, file: devloop }
          - { name: linux-arm64, os: ubuntu-22.04-arm, file: devloop }
          - { name: macos-arm64, os: macos-15, file: devloop }
          - { name: windows-x86_64, os: windows-2022, file: devloop.exe }
    runs-on: ${{ matrix.os }}
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - run: cargo build --locked --release
      - name: Render an example and gather the files
        run: |
          (cd examples/first-deploy && ../../target/release/devloop render)
          mkdir dist
          cp "target/release/${{ matrix.file }}" LICENSE dist/
          target/release/devloop man >dist/devloop.1
      - uses: actions/upload-artifact@v4
        with:
          name: devloop-${{ matrix.name }}
          path: dist
