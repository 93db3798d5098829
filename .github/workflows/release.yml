name: Release

# A tag publishes. Started by hand, it only builds and packs.
on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

env:
  IMAGE: ${{ vars.REGISTRY }}/${{ github.repository }}
  RUSTUP_TOOLCHAIN: "1.95"

defaults:
  run:
    shell: bash

jobs:
  build:
    strategy:
      matrix:
        include:
          - {runner: ubuntu-24.04, target: x86_64-unknown-linux-musl}
          - {runner: ubuntu-24.04-arm, target: aarch64-unknown-linux-musl}
          - {runner: macos-15-intel, target: x86_64-apple-darwin}
          - {runner: macos-15, target: aarch64-apple-darwin}
          - {runner: windows-2022, target: x86_64-pc-windows-msvc, suffix: .exe}
    runs-on: ${{ matrix.runner }}
    env:
      TARGET: ${{ matrix.target }}
      BINARY: target/${{ matrix.target }}/release/kubectl-cleanup${{ matrix.suffix }}
      CARGO_TARGET_X86_64_PC_WINDOWS_MSVC_RUSTFLAGS: -C target-feature=+crt-static
    steps:
      # The scaffold's templates are embedded as they are checked out.
      - run: git config --global core.autocrlf false
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --target "$TARGET"
      - if: runner.os == 'Linux'
        run: sudo apt-get update && sudo apt-get install --yes musl-tools
      - if: runner.os == 'Linux'
        run: cargo xtask static
      - if: runner.os != 'Linux'
        run: cargo build --locked --release --package kubectl-cleanup --target "$TARGET"
      - name: Check that the binary runs a policy
        run: |
          echo '{"apiVersion": "v1", "kind": "Pod", "status": {"phase": "Succeeded"}, "metadata":
            {"name": "done", "namespace": "default", "creationTimestamp": "2020-01-01T00:00:00Z"}}' |
            "$BINARY" finished pods -A -f - --assume-empty jobs.batch -o name | grep pod/done
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.target }}
          path: ${{ env.BINARY }}
          if-no-files-found: error

  policies:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --target wasm32-unknown-unknown
      - name: Check that the embedded policies are what their source builds
        run: |
          rm kubectl-cleanup/embedded/digests.json
          cargo xtask policies
          git diff --stat --exit-code

  pack:
    needs: [build, policies]
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - uses: actions/download-artifact@v5
        with:
          path: binaries
      - name: Write the archives, cleanup.yaml and the chart
        run: |
          for binary in binaries/*/*; do
            cargo xtask dist --target "$(basename "$(dirname "$binary")")" --binary "$binary" \
              --base-url "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY/releases/download/$GITHUB_REF_NAME"
          done
          IMAGE="${IMAGE,,}" yq -i '.image.repository = strenv(IMAGE)' kubectl-cleanup/chart/values.yaml
          helm package kubectl-cleanup/chart --destination target/dist
          cd target/dist
          sha256sum -- *.tar.gz *.tgz > SHA256SUMS
      - name: Check that the tag is the version
        if: github.ref_type == 'tag'
        run: test -f "target/dist/kubectl-cleanup-$GITHUB_REF_NAME-linux-amd64.tar.gz"
      - uses: actions/upload-artifact@v4
        with:
          name: dist
          path: target/dist
      - name: Write the image, and check that it runs
        run: |
          cargo xtask image binaries/*-linux-musl/kubectl-cleanup
          skopeo copy oci:target/image docker-daemon:kubectl-cleanup:new
          docker run --rm --read-only kubectl-cleanup:new policy list
      - uses: actions/upload-artifact@v4
        with:
          name: image
          path: target/image

  publish-image:
    if: github.ref_type == 'tag'
    needs: pack
    runs-on: ubuntu-24.04
    permissions:
      packages: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          name: image
          path: image
      - run: |
          skopeo login "${IMAGE%%/*}" --username "$GITHUB_ACTOR" --password-stdin <<< "$TOKEN"
          skopeo copy --all oci:image "docker://${IMAGE,,}:$GITHUB_REF_NAME"
        env:
          TOKEN: ${{ github.token }}

  publish:
    if: github.ref_type == 'tag'
    needs: publish-image
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          name: dist
      - run: gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes ./*
        env:
          GH_REPO: ${{ github.repository }}
          GH_TOKEN: ${{ github.token }}
