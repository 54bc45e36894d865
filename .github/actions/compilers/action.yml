name: Install the compilers
description: Rust, and if asked the compilers for arm64

inputs:
  arm64:
    description: Whether the job builds the actions for arm64
    default: "false"

runs:
  using: composite
  steps:
    - name: Install Rust
      shell: bash
      run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --component clippy,rustfmt
    # Tests and releases use the same ones, since the C library is linked into the binaries.
    - name: Install the compilers for arm64
      if: inputs.arm64 == 'true'
      shell: bash
      run: |
        rustup target add aarch64-unknown-linux-gnu
        sudo apt-get update
        sudo apt-get install --yes gcc-aarch64-linux-gnu libc6-dev-arm64-cross
