apiVersion: sluice.dev/v1alpha1
kind: Issuer
metadata:
  name: books
spec:
  # On a cluster, add an image that has python3, perl and this folder as its working folder.
  input:
    files: {folder: raw}
  steps:
    - pipelet:
        python: price.py
        config: {into: €}
    - pipelet:
        command: [perl, slug.pl]
  itemId: slug
  output:
    folder: priced
    format: jl
