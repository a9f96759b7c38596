# One nightly crawl, delivered to two customers as each of them asked.
apiVersion: sluice.dev/v1alpha1
kind: CronWorkflow
metadata:
  name: prices
spec:
  schedule: "0 3 * * *"
  workflowSpec:
    image: localhost/shop:dev
    parameters:
      # The Service in ../shop/site.yaml. On a laptop: --param site=http://127.0.0.1:8000
      site: http://shop-site:8000
    failedOutcomes: [site_down]
    tasks:
      # A crawl that fails these checks reaches neither customer.
      - name: crawl
        spider:
          name: products
          args: {site: "{{ site }}"}
          each:
            - category: kitchen
            - category: garden
            - category: office
            - category: travel
        checks:
          maxDrop: 20%
          coverage: {price: 95%}
        next: [acme, globex]

      # Acme loads what is new, changed and gone into its warehouse, once the manifest is there.
      - name: acme
        issuer:
          input:
            jobs: {target: "spider:products", scopeToFlowId: true}
          itemId: sku
          changes:
            fields: [price]
          output:
            folder: "acme/{{ run.date }}/{{ flow_id }}"
            format: parquet
            columns: [sku, change, name, price, previous.price]
            types: {price: "decimal(12,2)", previous.price: "decimal(12,2)"}
            headers: {previous.price: previous_price}
            manifest: _manifest.json

      # Globex opens the whole garden range in a spreadsheet each morning, with the changes marked.
      - name: globex
        issuer:
          input:
            jobs: {target: "spider:products", scopeToFlowId: true}
          steps:
            - filter: contains(categories, 'garden')
          itemId: sku
          changes:
            fields: [name, price]
            emit: [new, changed, gone, unchanged]
            goneAfterRuns: 1
          output:
            folder: globex
            fileName: "garden-{{ run.date }}.csv"
            separateBySource: false
            format: csv
            csv: {delimiter: ";", bom: true}
            columns: [sku, name, price, previous.price, change]
            headers: {sku: Article No, name: Name, price: Price, previous.price: Old price, change: Status}
