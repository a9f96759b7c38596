apiVersion: sluice.dev/v1alpha1
kind: CronWorkflow
metadata:
  name: nightly
spec:
  schedule: "0 3 * * *"
  timeZone: Europe/Zurich
  workflowSpec:
    image: registry.example.com/shop:1
    timeout: 20h
    tasks:
      - name: crawl
        spider: {name: books}
        resources:
          requests: {cpu: 0.5, memory: 512Mi}
---
apiVersion: sluice.dev/v1alpha1
kind: Issuer
metadata:
  name: consumer
spec:
  input:
    jobs: {target: "spider:books"}
  itemId: url
  output: {folder: consumed, parallelOutputs: 2}
---
apiVersion: sluice.dev/v1alpha1
kind: Issuer
metadata:
  name: deduplicator
spec:
  input:
    files: {issuer: consumer}
  dedupe: {loadDeliveredIdsDays: 30}
  output: {folder: delivered, maxWait: 1h}
