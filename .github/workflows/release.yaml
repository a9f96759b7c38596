name: release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  test:
    uses: ./.github/workflows/test.yaml

  publish:
    needs: test
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    permissions:
      contents: write
      packages: write
    env:
      GH_TOKEN: ${{ github.token }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - name: Name the release
        run: |
          echo "VERSION=${GITHUB_REF_NAME#v}" >>"$GITHUB_ENV"
          echo "REPOSITORY=ghcr.io/${GITHUB_REPOSITORY,,}" >>"$GITHUB_ENV"
      - name: Build
        run: |
          make image dist IMAGE="$REPOSITORY:$VERSION"
          test "$(target/static/sluice --version)" = "sluice $VERSION"
      - name: Publish the image and the chart
        run: |
          source scripts/tools.sh
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          docker load --input target/sluice-image.tar
          docker push "$REPOSITORY:$VERSION"
          helm registry login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          helm push "dist/sluice-$VERSION.tgz" "oci://$REPOSITORY/charts"
      - name: Publish the archive, the chart package and the wheel
        run: gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes dist/*
