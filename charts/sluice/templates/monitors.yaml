{{- define "sluice.monitorMetadata" -}}
{{- mergeOverwrite (include "sluice.metadata" . | fromYaml) (dict "labels" (.Values.metrics.labels | default dict)) | toYaml -}}
{{- end }}

{{- if .Values.metrics.serviceMonitor.enabled }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "sluice.metadata" . | nindent 2 }}
spec:
  clusterIP: None
  selector:
    {{- include "sluice.selector" . | nindent 4 }}
  ports:
    - {name: metrics, port: 9464, targetPort: metrics}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "sluice.monitorMetadata" . | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "sluice.selector" . | nindent 6 }}
  endpoints:
    # The label namespace is the objects', not the operator's.
    - {port: metrics, honorLabels: true}
{{- end }}

{{- if .Values.metrics.podMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  {{- include "sluice.monitorMetadata" . | nindent 2 }}
spec:
  namespaceSelector:
    {{- with .Values.watchNamespaces }}
    matchNames: {{ toJson . }}
    {{- else }}
    any: true
    {{- end }}
  selector:
    matchLabels:
      app.kubernetes.io/managed-by: sluice
    matchExpressions:
      - {key: sluice.dev/issuer, operator: Exists}
  podMetricsEndpoints:
    - port: metrics
{{- end }}
