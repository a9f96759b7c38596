# A balancer spreads items over slots. One id always goes to the same slot.
apiVersion: sluice.dev/v1alpha1
kind: Issuer
metadata:
  name: balancer
spec:
  input:
    files: {folder: reduced}
  dedupe: {enabled: false}
  output:
    folder: balanced
    parallelOutputs: 2
