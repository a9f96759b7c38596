# Sluice's image. The operator runs it, and every pod takes its runner from it.
image:
  repository: localhost/sluice
  # Quote one that looks like a number.
  tag: dev
  # Such as sha256:0a1b..., to pin the image whatever the tag names.
  digest: ""
  pullPolicy: IfNotPresent
  # The nodes that it runs on: amd64, arm64, or any for an image that has both. Default: pods go to nodes like the operator's.
  architecture: ""
# Such as [{name: registry}]. Every job and slot pod names them too, so each namespace needs a copy.
imagePullSecrets: []

# The storage of objects that name none. Each namespace gets the prefix URL/NAMESPACE.
#   url: s3://bucket/prefix
#   endpoint: http://minio:9000    # for S3-compatible stores
#   region: us-east-1
#   secretRef: {name: s3}          # AWS_* keys, in each object's own namespace
storage: {}

# For the pods of jobs, slots and notifications.
defaults:
  # Of each container that has none, as a quota on CPU or memory demands. Such as
  #   {requests: {cpu: 100m, memory: 256Mi}, limits: {cpu: 2, memory: 2Gi}}
  resources: {}
  # A partial pod template, laid under each object's own. Such as {spec: {nodeSelector: {pool: crawlers}}}.
  pod: {}

# Admit only the operator and Prometheus to Issuers' pods, and only Prometheus to the operator, on port 9464.
networkPolicy:
  enabled: false
  # The namespaces with Issuers. Default: watchNamespaces.
  namespaces: []
  # Prometheus, as a policy's `from`. Such as [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: monitoring}}}].
  metricsFrom: []

# The namespaces to watch, which must exist. Empty means all.
watchNamespaces: []
# Run objects in the operator's own namespace, where a pod could borrow the operator's account.
allowOwnNamespace: false

crds:
  # Install and upgrade the definitions. An uninstall leaves them, and so every object, in place.
  enabled: true

rbac:
  create: true
  # Add Sluice's kinds to the built-in view, edit and admin roles.
  aggregate: true
  # With watchNamespaces: let the operator release the pods of a namespace whose deletion has taken its Role.
  # Default: before Kubernetes 1.33, which deletes pods first, and if `aggregate` shows that cluster roles may be made.
  outliveRoles: null
serviceAccount:
  create: true
  # Default: the release's full name.
  name: ""
  annotations: {}

# One replica leads, and the others stand by.
replicas: 2
resources:
  requests: {cpu: 50m, memory: 64Mi}
  limits: {memory: 512Mi}
log:
  # Such as debug, or "info,kube=debug".
  level: info
  # json or text.
  format: json

# More variables for the operator, as in a container's env.
extraEnv: []
# Labels of all that the chart installs, but for the definitions.
commonLabels: {}
podAnnotations: {}
podLabels: {}
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  seccompProfile: {type: RuntimeDefault}
priorityClassName: ""
nodeSelector: {}
tolerations: []
# Default: the replicas prefer different nodes.
affinity: {}

# These need the Prometheus operator's definitions.
metrics:
  # Scrapes the operator.
  serviceMonitor: {enabled: false}
  # Scrapes the Issuers' pods.
  podMonitor: {enabled: false}
  # Alerts, as a PrometheusRule.
  alerts: {enabled: false}
  # Labels of those three, for your Prometheus to select them by.
  labels: {}
