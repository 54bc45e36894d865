# Checks every change in parallel jobs, and publishes the images for a tag vX.Y.Z. The advisories and
# the size limits are checked for every change too, so that they fail before a release is tagged.
# docs/images.md lists the jobs, and the variable and the secrets that publishing needs.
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

# A push to a pull request cancels its earlier run. Every other run has a group of its own.
concurrency:
  group: ${{ github.workflow }}-${{ github.event.pull_request.number || github.run_id }}
  cancel-in-progress: true

env:
  # Another release would bring other lints, and other digests.
  RUSTUP_TOOLCHAIN: 1.95.0

jobs:
  lint:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
      - uses: ./.github/actions/compilers
      - uses: Swatinem/rust-cache@v2
      - run: .ci/run --only lint

  dependencies:
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v5
      - uses: ./.github/actions/compilers
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
          environment-name: deny
          create-args: --override-channels --channel conda-forge cargo-deny=0.19.0
          cache-environment: true
      - run: micromamba run --name deny cargo-deny --locked check advisories bans licenses sources

  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 150
    strategy:
      fail-fast: false
      matrix:
        # The slow scenarios run each night, on request and for a release.
        suite: >-
          ${{ fromJSON(
            (github.ref_type == 'tag' || github.event_name == 'schedule' || github.event_name == 'workflow_dispatch')
            && '["unit", "e2e", "long"]' || '["unit", "e2e"]'
          ) }}
    env:
      SUITE: ${{ matrix.suite }}
      # A release is tested as the optimised binaries that are shipped.
      TINPLATE_TEST_SHIPPED: ${{ github.ref_type == 'tag' && '1' || '' }}
    steps:
      - uses: actions/checkout@v5
      - uses: ./.github/actions/compilers
        with:
          arm64: ${{ matrix.suite != 'unit' }}
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - name: Make room for disk images
        if: matrix.suite != 'unit'
        run: sudo rm -rf /usr/local/lib/android /usr/share/dotnet
      - uses: Swatinem/rust-cache@v2
        with:
          key: ${{ matrix.suite }}
      # The tools are fetched again each week, since Debian updates its packages.
      - name: Name this week
        id: week
        run: echo "name=$(date +%G-%V)" >>"$GITHUB_OUTPUT"
      - name: Cache the tests' tools and images
        uses: actions/cache@v4
        with:
          path: ~/.cache/tinplate
          key: tools-${{ matrix.suite }}-${{ steps.week.outputs.name }}-${{ hashFiles('crates/rig/**', 'crates/vm/**') }}
      - name: Run the tests
        run: sudo --preserve-env env "PATH=$PATH" "HOME=$HOME" .ci/run --only "$SUITE"
      # The caches are saved by the runner's user, who must be able to read and prune them.
      - name: Take back what root has written
        run: |
          mkdir -p ~/.cache/tinplate
          sudo chown -R "$USER" target ~/.cargo ~/.cache/tinplate

  dist:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
      - uses: ./.github/actions/compilers
        with:
          arm64: true
      - name: Check that the tag is the source's version
        if: github.ref_type == 'tag'
        run: |
          version=$(cargo pkgid xtask | sed 's/.*[#@]//')
          [ "v$version" = "$GITHUB_REF_NAME" ] || { echo "the source is version $version" >&2; exit 1; }
      # What is published is built from the source alone.
      - uses: Swatinem/rust-cache@v2
        if: github.ref_type != 'tag'
      - name: Build the images, and check the size limits
        run: |
          cargo xtask dist --arch amd64,arm64 \
            --label "org.opencontainers.image.source=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" \
            --label "org.opencontainers.image.revision=$GITHUB_SHA"
      - uses: actions/upload-artifact@v4
        if: github.ref_type == 'tag'
        with:
          name: images
          path: target/dist/*/*.tar
          if-no-files-found: error

  publish:
    if: github.ref_type == 'tag' && github.event_name == 'push'
    needs: [lint, dependencies, test, dist]
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    permissions:
      contents: write
      packages: write
    env:
      IMAGE_PREFIX: ${{ vars.IMAGE_PREFIX }}
    steps:
      - name: Check the settings
        run: |
          : "${IMAGE_PREFIX:?set this repository variable to REGISTRY/PREFIX}"
      - uses: actions/checkout@v5
      - uses: ./.github/actions/compilers
      - uses: actions/download-artifact@v4
        with:
          name: images
          path: target/dist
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
