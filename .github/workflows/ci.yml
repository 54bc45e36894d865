# Tests every change, and publishes the images for a tag such as v0.1.0. The slow scenarios run each
# night and before a release. docs/images.md names the variable and the secrets that publishing needs.
name: ci

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:
  schedule:
    - cron: "17 3 * * *"
  workflow_dispatch:

permissions:
  contents: read

env:
  # Another release would bring other lints, and other digests.
  RUSTUP_TOOLCHAIN: 1.95.0

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 150
    env:
      # A release is tested as the optimised binaries that are shipped.
      TINPLATE_TEST_SHIPPED: ${{ github.ref_type == 'tag' && '1' || '' }}
      LONG: ${{ (github.ref_type == 'tag' || github.event_name == 'schedule' || github.event_name == 'workflow_dispatch') && '1' || '' }}
    steps:
      - uses: actions/checkout@v5
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      # The same as in `publish`, since the C library is linked into the binaries.
      - name: Install the compilers
        run: |
          rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --component clippy,rustfmt --target aarch64-unknown-linux-gnu
          sudo apt-get update
          sudo apt-get install --yes gcc-aarch64-linux-gnu libc6-dev-arm64-cross
      - name: Make room for disk images
        run: sudo rm -rf /usr/local/lib/android /usr/share/dotnet
      - name: Run every check
        run: sudo --preserve-env env "PATH=$PATH" "HOME=$HOME" .ci/run ${LONG:+--long}

  publish:
    if: github.ref_type == 'tag' && github.event_name == 'push'
    needs: test
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    permissions:
      contents: write
      packages: write
    env:
      IMAGE_PREFIX: ${{ vars.IMAGE_PREFIX }}
    steps:
      - uses: actions/checkout@v5
      - name: Install the compilers
        run: |
          rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --target aarch64-unknown-linux-gnu
          sudo apt-get update
          sudo apt-get install --yes gcc-aarch64-linux-gnu libc6-dev-arm64-cross
      - name: Check the tag and the settings
        run: |
          : "${IMAGE_PREFIX:?set this repository variable to REGISTRY/PREFIX}"
          version=$(cargo pkgid xtask | sed 's/.*[#@]//')
          [ "v$version" = "$GITHUB_REF_NAME" ] || { echo "the source is version $version" >&2; exit 1; }
      - name: Build
        run: |
          cargo xtask dist --arch amd64,arm64 \
            --label "org.opencontainers.image.source=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" \
            --label "org.opencontainers.image.revision=$GITHUB_SHA"
      - name: Push
        env:
          USERNAME: ${{ secrets.REGISTRY_USERNAME || github.actor }}
          PASSWORD: ${{ secrets.REGISTRY_PASSWORD || github.token }}
        run: |
          printenv PASSWORD | docker login "${IMAGE_PREFIX%%/*}" --username "$USERNAME" --password-stdin
          cargo xtask push "$IMAGE_PREFIX" --from target/dist/multi >digests.txt
      - name: Release the archives
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          for arch in amd64 arm64 multi; do
            (cd "target/dist/$arch" && tar -c -- *.tar) >"tinplate-images-$arch.tar"
          done
          gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes digests.txt tinplate-images-*.tar
