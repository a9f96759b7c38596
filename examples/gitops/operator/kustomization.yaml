# kubectl apply -k examples/gitops/operator
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../../../deploy]
patches:
  - patch: |
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: sluice, namespace: sluice-system}
      spec:
        template:
          spec:
            containers:
              - name: operator
                image: registry.example.com/sluice:0.1.0
                env:
                  # Pods take their runner from this image, so it changes with the one above.
                  - {name: SLUICE_IMAGE, value: "registry.example.com/sluice:0.1.0"}
                  - {name: SLUICE_STORAGE_URL, value: "s3://crawls/sluice"}
                  - {name: SLUICE_STORAGE_SECRET, value: s3}
