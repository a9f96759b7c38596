{{- /*
Before 1.33 a namespace's deletion may take the operator's Role before its pods, whose finalizers then stay for ever.
Only a cluster role outlives that. RBAC cannot limit one to some namespaces, so an admission policy does.
*/ -}}
{{- $wanted := .Values.rbac.outliveRoles }}
{{- if not (kindIs "bool" $wanted) }}
{{- $wanted = and .Values.rbac.aggregate (semverCompare "<1.33.0-0" .Capabilities.KubeVersion.Version) }}
{{- end }}
{{- if and $wanted .Values.rbac.create .Values.watchNamespaces }}
{{- $name := printf "%s-%s-pods" (include "sluice.name" .) .Release.Namespace }}
{{- $metadata := dict "name" $name "labels" (include "sluice.labels" . | fromYaml) | toYaml }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  {{- $metadata | nindent 2 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [pods]}
  matchConditions:
    - name: operator
      expression: request.userInfo.username == 'system:serviceaccount:{{ .Release.Namespace }}:{{ include "sluice.serviceAccount" . }}'
  validations:
    - expression: {{ printf "request.namespace in %s" (toJson .Values.watchNamespaces) | quote }}
      message: Sluice's operator may change pods only in its watchNamespaces
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  {{- $metadata | nindent 2 }}
spec:
  policyName: {{ $name }}
  validationActions: [Deny]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- $metadata | nindent 2 }}
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  {{- $metadata | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}}
{{ include "sluice.subjects" . }}
{{- end }}
