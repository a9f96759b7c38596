# A filter keeps the items that an expression is true of, and reshapes them.
apiVersion: sluice.dev/v1alpha1
kind: Issuer
metadata:
  name: filter
spec:
  input:
    files: {folder: consumed}
  steps:
    - filter: "price > `0`"
    - set: {offers: url}
    - remove: [html, url]
  dedupe: {enabled: false}
  output:
    folder: filtered
    flushOnEachInput: true
