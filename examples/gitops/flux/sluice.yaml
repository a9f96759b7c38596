# The operator, from a Git repository that holds this project.
apiVersion: source.toolkit.fluxcd.io/v1
kind: GitRepository
metadata: {name: sluice, namespace: flux-system}
spec:
  url: https://git.example.com/crawling/sluice
  ref: {branch: main}
  interval: 10m
---
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {name: sluice, namespace: flux-system}
spec:
  releaseName: sluice
  targetNamespace: sluice-system
  install: {createNamespace: true}
  interval: 1h
  chart:
    spec:
      chart: charts/sluice
      # Otherwise a commit is installed only if it changes the chart's version.
      reconcileStrategy: Revision
      sourceRef: {kind: GitRepository, name: sluice}
  values:
    image: {repository: registry.example.com/sluice, tag: 0.1.0}
    storage: {url: "s3://crawls/sluice", secretRef: {name: s3}}
---
# The pipeline, in a namespace that has the Secret s3. Flux tries again until the definitions exist.
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata: {name: shop, namespace: flux-system}
spec:
  sourceRef: {kind: GitRepository, name: sluice}
  path: examples/gitops/pipeline
  targetNamespace: shop
  interval: 10m
  retryInterval: 30s
  prune: true
  wait: true
  timeout: 5m
