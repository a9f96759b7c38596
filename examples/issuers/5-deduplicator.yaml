# A deduplicator drops every id that it has issued in the last 30 days, across restarts.
apiVersion: sluice.dev/v1alpha1
kind: Issuer
metadata:
  name: deduplicator
spec:
  input:
    # A pod for each slot. `files: {issuer: balancer}` would follow the balancer's folder and slots by itself.
    files: {folder: balanced, slots: 2}
  dedupe:
    loadDeliveredIdsDays: 30
  output:
    folder: deduplicated
