# Stands in for a crawl: one job, whose items are the lines of offers.jl.
apiVersion: sluice.dev/v1alpha1
kind: Workflow
metadata:
  name: sample
spec:
  tasks:
    - name: offers
      command: sh -c 'cp offers.jl "$SLUICE_ITEMS_FILE"'
