# A reducer merges the items of each input that have the same key.
apiVersion: sluice.dev/v1alpha1
kind: Issuer
metadata:
  name: reducer
spec:
  input:
    files: {folder: filtered}
  steps:
    - merge:
        by: sku
        # Every other field keeps its first value.
        fields: {price: min, keywords: union, offers: count}
  itemId: sku
  dedupe: {enabled: false}
  output:
    folder: reduced
