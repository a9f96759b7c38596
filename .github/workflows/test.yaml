name: test

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    env:
      CARGO_INCREMENTAL: "0"
      SLUICE_E2E_KUBECONFIG: ${{ github.workspace }}/target/kind.conf
      SLUICE_E2E_LOAD_IMAGE: kind load image-archive
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - name: Install the tools
        run: |
          sudo apt-get update
          sudo apt-get install --yes busybox-static python3-doc
          # The API server of the tests runs in a user namespace.
          sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
          make tools
      # These machines have cgroup v2, on which the project's own nodes do not run.
      - name: Start kind
        run: |
          mkdir -p target
          kind create cluster --kubeconfig "$SLUICE_E2E_KUBECONFIG" --wait 5m
          gateway=$(docker inspect kind-control-plane --format '{{.NetworkSettings.Networks.kind.Gateway}}')
          echo "SLUICE_E2E_HOST=$gateway" >>"$GITHUB_ENV"
      - run: make lint
      - run: make test
      - run: scripts/try-release.sh
