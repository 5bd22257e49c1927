# Builds and tests the wheels and the sdist, and keeps them as artifacts. It publishes nothing.
name: Wheels

on:
  workflow_dispatch:
  push:
    tags: ["v*"]
  pull_request:
    paths:
      - .github/workflows/wheels.yml
      - CMakeLists.txt
      - native/**
      - pyproject.toml

permissions:
  contents: read

concurrency:
  group: wheels-${{ github.ref }}
  cancel-in-progress: true

jobs:
  wheels:
    name: ${{ matrix.name }}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 90
    strategy:
      fail-fast: false
      matrix:
        # Native runners only: emulation is too slow to test a solver on.
        include:
          - { name: linux-x86_64, runner: ubuntu-24.04 }
          - { name: linux-aarch64, runner: ubuntu-24.04-arm }
          - { name: macos-arm64, runner: macos-15 }
          - { name: macos-x86_64, runner: macos-15-intel }
    env:
      CIBW_ARCHS: native
      # The wheel for 3.12 has the stable ABI, so the later versions only test it again.
      CIBW_BUILD: cp311-* cp312-* cp313-* cp314-*
      # Nothing to test these with: scikit-learn has no wheels for musl, and ONNX Runtime has none
      # for Python 3.14 on Intel Macs.
      CIBW_SKIP: "*-musllinux_* cp314-macosx_x86_64"
      # Older systems lack parts of the C++20 library.
      CIBW_ENVIRONMENT_MACOS: MACOSX_DEPLOYMENT_TARGET=11.0
      CIBW_TEST_GROUPS: test
      CIBW_TEST_COMMAND: pytest {project}/tests
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: pypa/cibuildwheel@v3.4.1
      - uses: actions/upload-artifact@v6
        with:
          name: wheels-${{ matrix.name }}
          path: wheelhouse/*.whl
          if-no-files-found: error

  sdist:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - name: Build
        run: |
          python -m pip install --upgrade "pip>=25.1" build
          python -m build --sdist
      # Compiling from the archive shows that no source file was left out of it.
      - name: Install and test
        run: |
          python -m pip install --group test dist/*.tar.gz
          pytest tests
      - uses: actions/upload-artifact@v6
        with:
          name: sdist
          path: dist/*.tar.gz
          if-no-files-found: error
