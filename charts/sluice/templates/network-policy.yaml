{{- if (.Values.networkPolicy).enabled }}
{{- $metricsFrom := .Values.networkPolicy.metricsFrom | default list }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "sluice.metadata" . | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "sluice.selector" . | nindent 6 }}
  policyTypes: [Ingress]
  {{- /* A rule with an empty `from` would admit everyone. */}}
  {{- with $metricsFrom }}
  ingress:
    - ports: [{port: 9464, protocol: TCP}]
      from: {{ toJson . }}
  {{- end }}
{{- $home := dict "matchLabels" (dict "kubernetes.io/metadata.name" .Release.Namespace) }}
{{- $operator := dict "namespaceSelector" $home "podSelector" (dict "matchLabels" (include "sluice.selector" . | fromYaml)) }}
{{- range .Values.networkPolicy.namespaces | default .Values.watchNamespaces }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ include "sluice.name" $ }}-issuers
  namespace: {{ quote . }}
  labels:
    {{- include "sluice.labels" $ | nindent 4 }}
spec:
  podSelector:
    matchExpressions:
      - {key: sluice.dev/issuer, operator: Exists}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: 9464, protocol: TCP}]
      from: {{ prepend $metricsFrom $operator | toJson }}
{{- end }}
{{- end }}
