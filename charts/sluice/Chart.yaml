apiVersion: v2
name: sluice
description: Crawl pipelines for Scrapy on Kubernetes, with exactly-once delivery
type: application
version: 0.1.0
appVersion: "0.1.0"
# Scheduling gates are stable from here on.
kubeVersion: ">=1.30.0-0"
keywords: [scrapy, crawl, workflow, operator]
