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
      - alert: SluiceNamespaceNotServed
        expr: max by (namespace) (sluice_operator_namespace_unserved) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The operator cannot list {{ or $labels.namespace "the cluster" }}, so nothing starts there. Its log says why.
      - alert: SluiceObjectStalled
        expr: sum by (kind, namespace) (sluice_operator_objects{phase="Stalled"}) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: A {{ $labels.kind }} needs someone to act. See kubectl get sluice -n {{ $labels.namespace }}.
      - alert: SluiceWorkflowFailed
        # The range carries a deleted Workflow's failure over a change of leader.
        expr: time() - max by (namespace) (max_over_time(sluice_operator_last_failure_timestamp_seconds[1h])) < 3600
        labels: {severity: warning}
        annotations:
          summary: A Workflow failed in the last hour. See kubectl get swf -n {{ $labels.namespace }}.
      - alert: SluiceTaskFailed
        # Until a run of that CronWorkflow succeeds.
        expr: >-
          max by (namespace, cronworkflow, task) (sluice_task_last_failure_timestamp_seconds)
          unless max by (namespace, cronworkflow, task) (sluice_task_last_failure_timestamp_seconds)
          < on (namespace, cronworkflow) group_left ()
          max by (namespace, cronworkflow) (sluice_cronworkflow_last_success_timestamp_seconds)
        labels: {severity: warning}
        annotations:
          summary: >-
            Task {{ $labels.task }} failed a run of {{ $labels.namespace }}/{{ $labels.cronworkflow }}.
            See sluice history scwf/{{ $labels.cronworkflow }}.
      - alert: SluiceNoRecentSuccess
        expr: time() > max by (namespace, cronworkflow) (sluice_cronworkflow_success_due_timestamp_seconds)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: A run of {{ $labels.namespace }}/{{ $labels.cronworkflow }} should have succeeded by now, and none has.
      - alert: SluiceTicksMissed
        # For an hour after one is counted, or until a later tick gets a run if that takes longer.
        expr: >-
          max by (namespace, cronworkflow) (increase(sluice_cronworkflow_missed_ticks_total[1h])) > 0
          or max by (namespace, cronworkflow) (sluice_cronworkflow_missing_ticks) > 0
        labels: {severity: warning}
        annotations:
          summary: >-
            A tick of {{ $labels.namespace }}/{{ $labels.cronworkflow }} got no run.
            See kubectl describe scwf {{ $labels.cronworkflow }}.
      - alert: SluiceJobCannotStart
        expr: max by (namespace, cronworkflow, task) (sluice_task_cannot_start) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: >-
            A job{{ with $labels.task }} of {{ $labels.cronworkflow }}'s task {{ . }}{{ end }} cannot start.
            kubectl get swf -n {{ $labels.namespace }} shows why.
      - alert: SluiceRunTakesLong
        expr: >-
          max by (namespace, cronworkflow) (sluice_cronworkflow_run_age_seconds)
          > 2 * max by (namespace, cronworkflow) (sluice_cronworkflow_usual_run_seconds) + 600
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A run of {{ $labels.namespace }}/{{ $labels.cronworkflow }} has taken over twice its usual time.
      - alert: SluiceFewerItems
        expr: >-
          max by (namespace, cronworkflow, task) (sluice_task_items)
          < 0.5 * (max by (namespace, cronworkflow, task) (sluice_task_usual_items) >= 10)
        labels: {severity: warning}
        annotations:
          summary: >-
            Task {{ $labels.task }} of {{ $labels.namespace }}/{{ $labels.cronworkflow }} had under half of its usual items.
            See sluice history scwf/{{ $labels.cronworkflow }}.
      - alert: SluiceTaskRejects
        expr: >-
          max by (namespace, cronworkflow, task) (sluice_task_rejected_items)
          > 0.05 * max by (namespace, cronworkflow, task) (sluice_task_handled_items)
        labels: {severity: warning}
        annotations:
          summary: >-
            Task {{ $labels.task }} of {{ $labels.namespace }}/{{ $labels.cronworkflow }} set over 5% of its items aside.
            See sluice rejects.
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
