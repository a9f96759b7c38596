groups:
  - name: sluice
    rules:
      - alert: SluiceHasNoLeader
        expr: absent(sluice_operator_leader == 1)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No Sluice operator is leading, so no job starts. Running pods go on.
      - alert: SluiceReconciliationsFail
        expr: sum by (kind) (rate(sluice_operator_reconciliations_total{result="error"}[5m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The API server keeps refusing calls for a {{ $labels.kind }}. The operator's log says why.
      - alert: SluiceObjectStalled
        expr: sum by (kind, namespace) (sluice_operator_objects{phase="Stalled"}) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: A {{ $labels.kind }} needs someone to act. See kubectl get sluice -n {{ $labels.namespace }}.
      - alert: SluiceWorkflowFailed
        expr: time() - max by (namespace) (sluice_operator_last_failure_timestamp_seconds) < 3600
        labels: {severity: warning}
        annotations:
          summary: A Workflow failed in the last hour. See kubectl get swf -n {{ $labels.namespace }}.
      - alert: SluiceIssuerStuck
        expr: sluice_issuer_backlog > 0 and time() - sluice_issuer_last_commit_timestamp_seconds > 900
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Issuer {{ $labels.namespace }}/{{ $labels.issuer }} has a backlog and commits nothing.
      - alert: SluiceIssuerWaits
        # A slot that is cut off finds no backlog. It also restarts, so the gauge is not 1 throughout.
        expr: max by (namespace, issuer) (avg_over_time(sluice_issuer_waiting[5m])) > 0.5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: >-
            Issuer {{ $labels.namespace }}/{{ $labels.issuer }} keeps waiting, as for its bucket or Redis.
            See sluice status.
      - alert: SluiceIssuerRejects
        expr: >-
          sum by (namespace, issuer) (rate(sluice_issuer_items_total{result="rejected"}[15m]))
          / sum by (namespace, issuer) (rate(sluice_issuer_items_total[15m])) > 0.05
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Issuer {{ $labels.namespace }}/{{ $labels.issuer }} sets over 5% of its items aside. See sluice rejects.
