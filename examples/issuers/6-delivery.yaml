# A delivery writes the customer's format, under the customer's names.
apiVersion: sluice.dev/v1alpha1
kind: Issuer
metadata:
  name: delivery
spec:
  input:
    files: {folder: deduplicated, processedFolder: archive}
  dedupe: {enabled: false}
  output:
    folder: delivered
    format: csv
    columns: [sku, name, price, offers]
    stamp: []
    separateBySource: false
    fileName: "products-{{ time }}.csv"
    # On a cluster, a partial batch goes out at this age.
    maxWait: 1h
