# A consumer turns finished jobs into batch files, and drops the repeats that it still remembers.
apiVersion: sluice.dev/v1alpha1
kind: Issuer
metadata:
  name: consumer
spec:
  input:
    jobs: {target: "spider:offers"}
  itemId: url
  output:
    folder: consumed
    # A batch for each job, so that the reducer sees a job's offers together.
    flushOnEachInput: true
