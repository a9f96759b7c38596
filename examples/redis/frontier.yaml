# Three replicas fetch what is in Redis. They end once none of them has had work for the idle timeout.
apiVersion: sluice.dev/v1alpha1
kind: Workflow
metadata:
  name: frontier
spec:
  image: localhost/frontier:dev
  tasks:
    - name: crawl
      spider:
        name: pages
        replicas: 3
        redis:
          # A local run reads the variable REDIS_URL instead.
          urlSecretRef: {name: redis, key: url}
          startUrls: ["http://127.0.0.1:8000/"]
          idleTimeout: 10s
---
# Reads the pages while the crawl runs, and sends each new link back to it, once.
apiVersion: sluice.dev/v1alpha1
kind: Issuer
metadata:
  name: frontier-consumer
spec:
  input:
    jobs: {target: "spider:pages", includeRunning: true}
    # Well under the idle timeout, or the crawl would end while its next links were still on the way.
    idleBackoff: {min: 200ms, max: 1s}
  seeds:
    - select: links
      redis:
        urlSecretRef: {name: redis, key: url}
        key: "{{ source }}:start_urls"
  steps:
    - remove: [links]
  itemId: url
  output: {folder: pages, maxWait: 10s}
---
# Delivers the product pages.
apiVersion: sluice.dev/v1alpha1
kind: Issuer
metadata:
  name: frontier-delivery
spec:
  input:
    files: {issuer: frontier-consumer}
  steps:
    - filter: sku
    - remove: [id, input_source, source]
  itemId: sku
  dedupe: {loadDeliveredIdsDays: 30}
  output: {folder: delivered, stamp: []}
