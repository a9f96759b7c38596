name: release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  test:
    uses: ./.github/workflows/test.yaml

  build:
    strategy:
      matrix:
        include:
          - {arch: amd64, runner: ubuntu-24.04}
          - {arch: arm64, runner: ubuntu-24.04-arm}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: azure/setup-helm@v4
      - name: Install what ISA-L is built with
        if: matrix.arch == 'amd64'
        run: sudo apt-get update && sudo apt-get install --yes nasm autoconf automake libtool
      - name: Build
        run: |
          version=${GITHUB_REF_NAME#v}
          IMAGE_ARCHITECTURE=any make image dist IMAGE="ghcr.io/${GITHUB_REPOSITORY,,}:$version"
          test "$(target/static/sluice --version)" = "sluice $version"
      - name: Try the wheel on its own architecture
        run: scripts/try-wheel.sh dist/sluice_cli-*.whl
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.arch }}
          if-no-files-found: error
          path: |
            dist
            target/sluice-image.tar

  publish:
    needs: [test, build]
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    permissions:
      contents: write
      packages: write
    env:
      GH_TOKEN: ${{ github.token }}
      GH_REPO: ${{ github.repository }}
    steps:
      - uses: actions/download-artifact@v4
        with:
          pattern: "{amd64,arm64}"
      - uses: azure/setup-helm@v4
      - name: Name the release
        run: |
          echo "VERSION=${GITHUB_REF_NAME#v}" >>"$GITHUB_ENV"
          echo "REPOSITORY=ghcr.io/${GITHUB_REPOSITORY,,}" >>"$GITHUB_ENV"
      # The chart and the SDK's wheel are the same for both, so one copy of each is kept.
      - name: Gather the files
        run: |
          mkdir dist
          for arch in arm64 amd64; do cp "$arch"/dist/sluice* dist/; done
          cd dist
          sha256sum -- sluice* >SHA256SUMS
      - name: Publish the image and the chart
        run: |
          image=$REPOSITORY:$VERSION
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          for arch in amd64 arm64; do
            docker load --input "$arch/target/sluice-image.tar"
            docker tag "$image" "$image-$arch"
            docker push "$image-$arch"
          done
          docker buildx imagetools create --tag "$image" "$image-amd64" "$image-arm64"
          helm registry login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          helm push "dist/sluice-$VERSION.tgz" "oci://$REPOSITORY/charts"
      - name: Publish the archives, the chart package and the wheels
        run: gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes dist/*
