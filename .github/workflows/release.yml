name: Release

on:
  push:
    tags: ["v*"]

permissions: {}

concurrency: release-${{ github.ref }}

defaults:
  run:
    # Named, so that a failure in a pipe fails the step.
    shell: bash

env:
  RUSTUP_TOOLCHAIN: "1.95"

jobs:
  version:
    runs-on: ubuntu-24.04
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - name: Check the tag against the crate's version
        run: |
          version=$(cargo metadata --no-deps --format-version 1 | jq -r '.packages[] | select(.name == "fitout").version')
          if [[ $GITHUB_REF_NAME != "v$version" ]]; then
            echo "::error::The tag is $GITHUB_REF_NAME, but the crate's version is $version."
            exit 1
          fi

  binary:
    needs: version
    strategy:
      matrix:
        include:
          - {target: x86_64-unknown-linux-musl, runner: ubuntu-24.04}
          - {target: aarch64-unknown-linux-musl, runner: ubuntu-24.04-arm}
    runs-on: ${{ matrix.runner }}
    permissions:
      contents: read
    env:
      TARGET: ${{ matrix.target }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - name: Install the compilers
        run: |
          sudo apt-get update
          sudo apt-get install --yes --no-install-recommends musl-tools
          rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --target "$TARGET"
      - name: Build
        run: env "CC_${TARGET//-/_}=musl-gcc" cargo build --locked --release --package fitout --target "$TARGET"
      - name: Check that the binary is static
        run: file "target/$TARGET/release/fitout" | grep -E 'statically linked|static-pie linked'
      - name: Pack
        run: |
          name=fitout-${GITHUB_REF_NAME#v}-$TARGET
          mkdir -p dist "$name/completions"
          cp "target/$TARGET/release/fitout" LICENSE README.md "$name"
          "$name/fitout" completions bash > "$name/completions/fitout.bash"
          "$name/fitout" completions zsh > "$name/completions/_fitout"
          "$name/fitout" completions fish > "$name/completions/fitout.fish"
          tar --create --gzip --owner=0 --group=0 --numeric-owner --file "dist/$name.tar.gz" "$name"
      - uses: actions/upload-artifact@v4
        with:
          name: fitout-${{ matrix.target }}
          path: dist/*.tar.gz
          if-no-files-found: error

  image:
    # Nothing is published until both binaries have been built.
    needs: binary
    runs-on: ubuntu-24.04
    permissions:
      contents: read
      packages: write
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - name: Name the image
        run: echo "IMAGE=ghcr.io/${GITHUB_REPOSITORY,,}:${GITHUB_REF_NAME#v}" >> "$GITHUB_ENV"
      - name: Build
        run: |
          docker build --tag "$IMAGE" \
            --label "org.opencontainers.image.source=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" \
            --label "org.opencontainers.image.revision=$GITHUB_SHA" \
            --label "org.opencontainers.image.version=${GITHUB_REF_NAME#v}" .
      - name: Check that its programs start
        run: |
          docker run --rm "$IMAGE" --version
          for program in helm kustomize git; do
            docker run --rm --entrypoint "$program" "$IMAGE" version
          done
      - name: Push
        env:
          TOKEN: ${{ github.token }}
        run: |
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<< "$TOKEN"
          docker push "$IMAGE"

  release:
    needs: [binary, image]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          pattern: fitout-*
          merge-multiple: true
      - run: sha256sum fitout-*.tar.gz > SHA256SUMS
      - name: Publish
        env:
          GH_REPO: ${{ github.repository }}
          GH_TOKEN: ${{ github.token }}
        run: |
          flags=(--verify-tag --generate-notes --title "Fitout ${GITHUB_REF_NAME#v}")
          if [[ $GITHUB_REF_NAME == *-* ]]; then
            flags+=(--prerelease)
          fi
          gh release create "$GITHUB_REF_NAME" "${flags[@]}" fitout-*.tar.gz SHA256SUMS
