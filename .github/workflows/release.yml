# Builds and tries a wheel for each platform, and packs its binary as an archive. A tag such as v0.1.0
# attaches them to a draft release. Nothing is uploaded to a package index.
name: Release

on:
  push:
    tags: ["v[0-9]*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  build:
    name: ${{ matrix.target }}
    runs-on: ${{ matrix.runner }}
    strategy:
      fail-fast: false
      matrix:
        include:
          - { target: x86_64-unknown-linux-gnu, runner: ubuntu-24.04 }
          - { target: aarch64-unknown-linux-gnu, runner: ubuntu-24.04-arm }
          - { target: x86_64-apple-darwin, runner: macos-15-intel }
          - { target: aarch64-apple-darwin, runner: macos-15 }
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false

      - name: Build the wheel
        uses: PyO3/maturin-action@v1
        with:
          maturin-version: v1.17.3
          target: ${{ matrix.target }}
          # On Linux it builds in a container with glibc 2.28, so that older systems can run the result.
          manylinux: "2_28"
          args: --release --manifest-path crates/cli/Cargo.toml --out wheels

      - name: Install it, and try the command and the module
        run: bash .ci/wheel wheels/*.whl

      - name: Pack the same binary as an archive
        env:
          NAME: foldback-${{ matrix.target }}
        run: |
          mkdir "$NAME" dist
          unzip -j wheels/*.whl '*.data/scripts/foldback' -d "$NAME"
          cp crates/cli/README.md LICENSE-APACHE LICENSE-MIT "$NAME"
          tar -czf "dist/$NAME.tar.gz" "$NAME"
          cp wheels/*.whl dist

      - uses: actions/upload-artifact@v6
        with:
          name: ${{ matrix.target }}
          path: dist
          if-no-files-found: error

  draft:
    if: github.ref_type == 'tag'
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v7
        with:
          merge-multiple: true

      - name: Draft the release
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: |
          compgen -G "foldback_cli-${GITHUB_REF_NAME#v}-*.whl" ||
            { echo "The tag $GITHUB_REF_NAME is not the version in Cargo.toml"; exit 1; }
          sha256sum -- *.whl *.tar.gz >SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --draft --verify-tag --notes "See CHANGELOG.md." -- *
