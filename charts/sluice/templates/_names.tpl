{{- define "sluice.name" -}}
{{- ternary .Release.Name (printf "%s-sluice" .Release.Name) (contains "sluice" .Release.Name) | trunc 55 | trimSuffix "-" -}}
{{- end }}

{{- define "sluice.serviceAccount" -}}
{{- .Values.serviceAccount.name | default (include "sluice.name" .) -}}
{{- end }}

{{- define "sluice.image" -}}
{{- $tag := .Values.image.tag -}}
{{- /* --set makes an int64 only of digits that it can print again. YAML has already turned 0123456 into 42798. */ -}}
{{- if not (or (kindIs "string" $tag) (kindIs "int64" $tag)) -}}
{{- fail "image.tag was read as a number, which may have changed it; put it in quotes" -}}
{{- end -}}
{{- printf "%s:%v" .Values.image.repository $tag }}{{ with .Values.image.digest }}@{{ . }}{{ end -}}
{{- end }}

{{- define "sluice.selector" -}}
app.kubernetes.io/name: sluice
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "sluice.labels" -}}
{{- $version := dict "app.kubernetes.io/version" .Chart.AppVersion -}}
{{- merge (include "sluice.selector" . | fromYaml) (.Values.commonLabels | default dict) $version | toYaml -}}
{{- end }}

{{- define "sluice.metadata" -}}
name: {{ include "sluice.name" . }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "sluice.labels" . | nindent 2 }}
{{- end }}

{{- /* The kubelet would replace $(NAME) with one of the operator's own variables. */ -}}
{{- define "sluice.jsonVariable" -}}
{{- with . }}{{ toJson . | replace "$" "$$" }}{{ end -}}
{{- end }}
