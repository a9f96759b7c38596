{{- /* Helm never upgrades what is in crds/, so the definitions are templates. */ -}}
{{- if .Values.crds.enabled }}
{{- range $path, $_ := .Files.Glob "definitions/*.yaml" }}
---
{{ $.Files.Get $path }}
{{- end }}
{{- end }}
