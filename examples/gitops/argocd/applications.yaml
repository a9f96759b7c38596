# The operator, from a Git repository that holds this project.
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: {name: sluice, namespace: argocd}
spec:
  project: default
  source:
    repoURL: https://git.example.com/crawling/sluice
    path: charts/sluice
    helm:
      valuesObject:
        image: {repository: registry.example.com/sluice, tag: 0.1.0}
        storage: {url: "s3://crawls/sluice", secretRef: {name: s3}}
  destination: {name: in-cluster, namespace: sluice-system}
  syncPolicy:
    automated: {prune: true, selfHeal: true}
    syncOptions: [CreateNamespace=true]
---
# The pipeline, in a namespace that has the Secret s3. It is retried until the definitions exist.
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: {name: shop, namespace: argocd}
spec:
  project: default
  source:
    repoURL: https://git.example.com/crawling/sluice
    path: examples/gitops/pipeline
  destination: {name: in-cluster, namespace: shop}
  syncPolicy:
    automated: {prune: true, selfHeal: true}
    retry: {limit: 10}
