# Crawl, consume, deduplicate, deliver. The same file serves `sluice run` and `kubectl apply`.
apiVersion: sluice.dev/v1alpha1
kind: Workflow
metadata:
  name: shop
spec:
  image: localhost/shop:dev
  parameters:
    # The Service in site.yaml. On a laptop: --param site=http://127.0.0.1:8000
    site: http://shop-site:8000
  # The spider's own close reason for a shop that does not answer.
  failedOutcomes: [site_down]
  tasks:
    # A job for each category. They overlap, since many products are in two.
    - name: crawl
      spider:
        name: products
        args: {site: "{{ site }}"}
        each:
          - category: kitchen
          - category: garden
          - category: office
          - category: travel
      # No item of a job that misses one of these is delivered.
      checks: {minItems: 1, maxDrop: 20%, coverage: {price: 95%}}
      retries: 2
      retryBackoff: 2s
      # Another try would find the same pages.
      onFinish: {check_failed: []}
      next: [consume]

    # Reads the finished jobs, drops this run's repeats, and spreads the rest over two slots by id.
    - name: consume
      issuer:
        input:
          jobs: {target: "spider:products", scopeToFlowId: true}
        itemId: sku
        output: {folder: consumed, parallelOutputs: 2}
      next: [dedupe]

    # A job for each slot. Each drops what it has issued in the last 30 days, in any run.
    - name: dedupe
      issuer:
        input:
          files: {issuer: consume}
        dedupe: {loadDeliveredIdsDays: 30}
        output: {folder: deduplicated}
      next: [deliver]

    # The customer's files, without Sluice's own fields.
    - name: deliver
      issuer:
        input:
          files: {folder: deduplicated}
        steps:
          - remove: [id, input_source, source]
        dedupe: {enabled: false}
        output: {folder: delivered, fileSize: 100, stamp: []}
