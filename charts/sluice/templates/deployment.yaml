apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "sluice.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels:
      {{- include "sluice.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "sluice.selector" . | fromYaml) .Values.podLabels (include "sluice.labels" . | fromYaml) | toYaml | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "sluice.serviceAccount" . }}
      enableServiceLinks: false
      securityContext:
        {{- toYaml .Values.podSecurityContext | nindent 8 }}
      {{- range $field, $value := pick .Values "imagePullSecrets" "priorityClassName" "tolerations" "affinity" }}
      {{- if $value }}
      {{- dict $field $value | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
      {{- $nodes := deepCopy (.Values.nodeSelector | default dict) }}
      {{- if has .Values.image.architecture (list "amd64" "arm64") }}
      {{- $nodes = merge $nodes (dict "kubernetes.io/arch" .Values.image.architecture) }}
      {{- end }}
      {{- with $nodes }}
      nodeSelector:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- if not .Values.affinity }}
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels:
                    {{- include "sluice.selector" . | nindent 20 }}
      {{- end }}
      containers:
        - name: operator
          image: {{ include "sluice.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          command: [/usr/local/bin/sluice, operator]
          env:
            - name: SLUICE_OWN_NAMESPACE
              valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
            - name: SLUICE_REPLICA
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - name: SLUICE_METRICS_ADDRESS
              valueFrom: {fieldRef: {fieldPath: status.podIP}}
            {{- $pullSecrets := list }}
            {{- range .Values.imagePullSecrets }}{{ $pullSecrets = append $pullSecrets .name }}{{ end }}
            {{- $storage := .Values.storage | default dict }}
            {{- range $name, $value := dict
              "ALLOW_OWN_NAMESPACE" .Values.allowOwnNamespace
              "DEFAULT_POD" (include "sluice.jsonVariable" (.Values.defaults).pod)
              "DEFAULT_RESOURCES" (include "sluice.jsonVariable" (.Values.defaults).resources)
              "IMAGE" (include "sluice.image" .)
              "IMAGE_ARCHITECTURE" .Values.image.architecture
              "IMAGE_PULL_POLICY" .Values.image.pullPolicy
              "IMAGE_PULL_SECRETS" (join "," $pullSecrets)
              "LEASE" (include "sluice.name" .)
              "LOG_FORMAT" .Values.log.format
              "LOG_LEVEL" .Values.log.level
              "STORAGE_ENDPOINT" $storage.endpoint
              "STORAGE_REGION" $storage.region
              "STORAGE_SECRET" ($storage.secretRef).name
              "STORAGE_URL" $storage.url
              "WATCH_NAMESPACES" (join "," .Values.watchNamespaces)
            }}
            {{- if $value }}
            - name: SLUICE_{{ $name }}
              value: {{ $value | quote }}
            {{- end }}
            {{- end }}
            {{- with .Values.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - {name: metrics, containerPort: 9464}
          readinessProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 2
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
            failureThreshold: 6
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
{{- if gt (int .Values.replicas) 1 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "sluice.metadata" . | nindent 2 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      {{- include "sluice.selector" . | nindent 6 }}
{{- end }}
