# Generated from charts/sluice by `make generate`.
apiVersion: v1
kind: Namespace
metadata:
  name: sluice-system
  labels:
    pod-security.kubernetes.io/enforce: restricted
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: sluice
  namespace: "sluice-system"
  labels:
    app.kubernetes.io/instance: sluice
    app.kubernetes.io/name: sluice
    app.kubernetes.io/version: 0.1.0
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: sluice
      app.kubernetes.io/instance: "sluice"
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: sluice
  namespace: "sluice-system"
  labels:
    app.kubernetes.io/instance: sluice
    app.kubernetes.io/name: sluice
    app.kubernetes.io/version: 0.1.0
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: cronworkflows.sluice.dev
  annotations:
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Delete=false
spec:
  group: sluice.dev
  names:
    categories:
    - sluice
    kind: CronWorkflow
    plural: cronworkflows
    shortNames:
    - scwf
    singular: cronworkflow
  scope: Namespaced
  versions:
  - name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Creates a Workflow at each tick of a schedule.
        properties:
          spec:
            description: Creates a Workflow at each tick of a schedule.
            properties:
              concurrencyPolicy:
                description: "What a tick does while the last run goes on: `Allow`, `Forbid` or `Replace`. Default: `Forbid`."
                enum:
                - Allow
                - Forbid
                - Replace
                type: string
              expectSuccessWithin:
                description: "An alert fires when no run has succeeded for this long. Default: until the second tick after the last success has had its usual time, and at least 1h."
                nullable: true
                type: string
              failedJobsHistoryLimit:
                description: "How many failed Workflows to keep. Default: 1."
                format: int64
                minimum: 0
                nullable: true
                type: integer
              schedule:
                description: Five cron fields, such as `0 3 * * *`, or a name such as `@daily`.
                type: string
              startingDeadlineSeconds:
                description: "A tick that is more seconds late than this is skipped. Default: the latest missed tick always runs."
                format: int64
                minimum: 0
                nullable: true
                type: integer
              successfulJobsHistoryLimit:
                description: "How many succeeded Workflows to keep. Default: 3."
                format: int64
                minimum: 0
                nullable: true
                type: integer
              suspend:
                description: Create no Workflows until this is false again.
                type: boolean
              timeZone:
                description: "The schedule's time zone, such as `Europe/Zurich`. Default: UTC."
                nullable: true
                type: string
              workflowSpec:
                description: The spec of each Workflow.
                properties:
                  cancel:
                    description: Stop the running jobs gracefully and start no more.
                    type: boolean
                  env:
                    description: Environment variables of every job, as on a container.
                    items:
                      description: EnvVar represents an environment variable present in a Container.
                      properties:
                        name:
                          description: Name of the environment variable. Must be a C_IDENTIFIER.
                          type: string
                        value:
                          description: "Variable references $(VAR_NAME) are expanded using the previously defined environment variables in the container and any service environment variables. If a variable cannot be resolved, the reference in the input string will be unchanged. Double $$ are reduced to a single $, which allows for escaping the $(VAR_NAME) syntax: i.e. \"$$(VAR_NAME)\" will produce the string literal \"$(VAR_NAME)\". Escaped references will never be expanded, regardless of whether the variable exists or not. Defaults to \"\"."
                          type: string
                        valueFrom:
                          description: Source for the environment variable's value. Cannot be used if value is not empty.
                          properties:
                            configMapKeyRef:
                              description: Selects a key of a ConfigMap.
                              properties:
                                key:
                                  description: The key to select.
                                  type: string
                                name:
                                  description: "Name of the referent. This field is effectively required, but due to backwards compatibility is allowed to be empty. Instances of this type with an empty value here are almost certainly wrong. More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names"
                                  type: string
                                optional:
                                  description: Specify whether the ConfigMap or its key must be defined
                                  type: boolean
                              required:
                              - key
                              - name
                              type: object
                            fieldRef:
                              description: "Selects a field of the pod: supports metadata.name, metadata.namespace, `metadata.labels['<KEY>']`, `metadata.annotations['<KEY>']`, spec.nodeName, spec.serviceAccountName, status.hostIP, status.podIP, status.podIPs."
                              properties:
                                apiVersion:
                                  description: Version of the schema the FieldPath is written in terms of, defaults to "v1".
                                  type: string
                                fieldPath:
                                  description: Path of the field to select in the specified API version.
                                  type: string
                              required:
                              - fieldPath
                              type: object
                            resourceFieldRef:
                              description: "Selects a resource of the container: only resources limits and requests (limits.cpu, limits.memory, limits.ephemeral-storage, requests.cpu, requests.memory and requests.ephemeral-storage) are currently supported."
                              properties:
                                containerName:
                                  description: "Container name: required for volumes, optional for env vars"
                                  type: string
                                divisor:
                                  description: Specifies the output format of the exposed resources, defaults to "1"
                                  nullable: true
                                  x-kubernetes-int-or-string: true
                                resource:
                                  description: "Required: resource to select"
                                  type: string
                              required:
                              - resource
                              type: object
                            secretKeyRef:
                              description: Selects a key of a secret in the pod's namespace
                              properties:
                                key:
                                  description: The key of the secret to select from.  Must be a valid secret key.
                                  type: string
                                name:
                                  description: "Name of the referent. This field is effectively required, but due to backwards compatibility is allowed to be empty. Instances of this type with an empty value here are almost certainly wrong. More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names"
                                  type: string
                                optional:
                                  description: Specify whether the Secret or its key must be defined
                                  type: boolean
                              required:
                              - key
                              - name
                              type: object
                          type: object
                      required:
                      - name
                      type: object
                    type: array
                  failedOutcomes:
                    description: Outcomes that count as failures, beside the built-in ones.
                    items:
                      type: string
                    type: array
                  flowId:
                    description: "Names the run in every job and job record. Default: generated. Changing it starts a fresh run."
                    type: string
                    x-kubernetes-validations:
                    - rule: self == ''
                      message: every run would have this one flow id; leave it out
                  image:
                    description: The image that holds your spiders, scripts and pipelets. It needs nothing of Sluice's.
                    nullable: true
                    type: string
                  keepJobsFor:
                    description: "Later runs delete the items and logs of this Workflow's, or its CronWorkflow's, jobs that ended longer ago. Default: keep them."
                    nullable: true
                    type: string
                  maxRunningJobs:
                    description: "The most jobs that run at once. Default: 1000."
                    format: int64
                    minimum: 0
                    nullable: true
                    type: integer
                    x-kubernetes-validations:
                    - rule: self >= 1 && self <= 10000
                      messageExpression: "'is %d; choose a number from 1 to 10000'.format([self])"
                  notify:
                    description: Whom to tell when the run fails, stalls, warns or recovers.
                    items:
                      description: A URL that gets a POST for each event.
                      properties:
                        body:
                          description: "JSON whose strings are templates over the default body's fields, such as `{content: \"{{ text }}\"}`."
                          x-kubernetes-preserve-unknown-fields: true
                        events:
                          description: "Any of `failed`, `stalled`, `warning`, `recovered` and `succeeded`. Default: all but `succeeded`."
                          items:
                            enum:
                            - failed
                            - stalled
                            - warning
                            - recovered
                            - succeeded
                            type: string
                          nullable: true
                          type: array
                        headers:
                          description: Headers of the request, written as `env` on a container.
                          items:
                            description: EnvVar represents an environment variable present in a Container.
                            properties:
                              name:
                                description: Name of the environment variable. Must be a C_IDENTIFIER.
                                type: string
                              value:
                                description: "Variable references $(VAR_NAME) are expanded using the previously defined environment variables in the container and any service environment variables. If a variable cannot be resolved, the reference in the input string will be unchanged. Double $$ are reduced to a single $, which allows for escaping the $(VAR_NAME) syntax: i.e. \"$$(VAR_NAME)\" will produce the string literal \"$(VAR_NAME)\". Escaped references will never be expanded, regardless of whether the variable exists or not. Defaults to \"\"."
                                type: string
                              valueFrom:
                                description: Source for the environment variable's value. Cannot be used if value is not empty.
                                properties:
                                  configMapKeyRef:
                                    description: Selects a key of a ConfigMap.
                                    properties:
                                      key:
                                        description: The key to select.
                                        type: string
                                      name:
                                        description: "Name of the referent. This field is effectively required, but due to backwards compatibility is allowed to be empty. Instances of this type with an empty value here are almost certainly wrong. More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names"
                                        type: string
                                      optional:
                                        description: Specify whether the ConfigMap or its key must be defined
                                        type: boolean
                                    required:
                                    - key
                                    - name
                                    type: object
                                  fieldRef:
                                    description: "Selects a field of the pod: supports metadata.name, metadata.namespace, `metadata.labels['<KEY>']`, `metadata.annotations['<KEY>']`, spec.nodeName, spec.serviceAccountName, status.hostIP, status.podIP, status.podIPs."
                                    properties:
                                      apiVersion:
                                        description: Version of the schema the FieldPath is written in terms of, defaults to "v1".
                                        type: string
                                      fieldPath:
                                        description: Path of the field to select in the specified API version.
                                        type: string
                                    required:
                                    - fieldPath
                                    type: object
                                  resourceFieldRef:
                                    description: "Selects a resource of the container: only resources limits and requests (limits.cpu, limits.memory, limits.ephemeral-storage, requests.cpu, requests.memory and requests.ephemeral-storage) are currently supported."
                                    properties:
                                      containerName:
                                        description: "Container name: required for volumes, optional for env vars"
                                        type: string
                                      divisor:
                                        description: Specifies the output format of the exposed resources, defaults to "1"
                                        nullable: true
                                        x-kubernetes-int-or-string: true
                                      resource:
                                        description: "Required: resource to select"
                                        type: string
                                    required:
                                    - resource
                                    type: object
                                  secretKeyRef:
                                    description: Selects a key of a secret in the pod's namespace
                                    properties:
                                      key:
                                        description: The key of the secret to select from.  Must be a valid secret key.
                                        type: string
                                      name:
                                        description: "Name of the referent. This field is effectively required, but due to backwards compatibility is allowed to be empty. Instances of this type with an empty value here are almost certainly wrong. More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names"
                                        type: string
                                      optional:
                                        description: Specify whether the Secret or its key must be defined
                                        type: boolean
                                    required:
                                    - key
                                    - name
                                    type: object
                                type: object
                            required:
                            - name
                            type: object
                          type: array
                        url:
                          description: The URL, where it is no secret.
                          nullable: true
                          type: string
                        urlSecretRef:
                          description: The Secret that holds the URL. A local run reads `NOTIFY_URL_NAME_KEY`.
                          nullable: true
                          properties:
                            key:
                              description: The key in the Secret's data.
                              type: string
                            name:
                              description: The Secret's name.
                              type: string
                          required:
                          - key
                          - name
                          type: object
                      type: object
                    type: array
                  onFailure:
                    description: A job that runs at once for each task that fails. It changes no route and no result.
                    nullable: true
                    properties:
                      command:
                        description: A command template, which also sees `failed.task` and `failed.outcome`.
                        type: string
                      timeout:
                        description: "The time allowed for the job, pending time included. Default: 10m."
                        nullable: true
                        type: string
                    required:
                    - command
                    type: object
                  onlyStarting:
                    description: Run only the starting tasks and follow no route. Retries still apply.
                    type: boolean
                  parameters:
                    description: Variables for the templates.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  pod:
                    description: A partial pod template (`metadata` and `spec`), merged over every generated pod.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  pools:
                    additionalProperties:
                      description: A limit that tasks share through `uses`, with every Workflow of the namespace that names it.
                      properties:
                        capacity:
                          description: How much of it the running parts may hold together. Among the Workflows that hold it or wait for it, the least counts.
                          format: int64
                          minimum: 0
                          type: integer
                      required:
                      - capacity
                      type: object
                    description: Limits that the tasks of all Workflows in the namespace share, through `uses`.
                    type: object
                  resources:
                    description: Requests and limits of every job, as on a container.
                    nullable: true
                    properties:
                      claims:
                        description: "Claims lists the names of resources, defined in spec.resourceClaims, that are used by this container.\n\nThis is an alpha field and requires enabling the DynamicResourceAllocation feature gate.\n\nThis field is immutable. It can only be set for containers."
                        items:
                          description: ResourceClaim references one entry in PodSpec.ResourceClaims.
                          properties:
                            name:
                              description: Name must match the name of one entry in pod.spec.resourceClaims of the Pod where this field is used. It makes that resource available inside a container.
                              type: string
                            request:
                              description: Request is the name chosen for a request in the referenced claim. If empty, everything from the claim is made available, otherwise only the result of this request.
                              type: string
                          required:
                          - name
                          type: object
                        type: array
                      limits:
                        additionalProperties:
                          x-kubernetes-preserve-unknown-fields: true
                        description: "Limits describes the maximum amount of compute resources allowed. More info: https://kubernetes.io/docs/concepts/configuration/manage-resources-containers/"
                        type: object
                      requests:
                        additionalProperties:
                          x-kubernetes-preserve-unknown-fields: true
                        description: "Requests describes the minimum amount of compute resources required. If Requests is omitted for a container, it defaults to Limits if that is explicitly specified, otherwise to an implementation-defined value. Requests cannot exceed Limits. More info: https://kubernetes.io/docs/concepts/configuration/manage-resources-containers/"
                        type: object
                    type: object
                  semaphores:
                    additionalProperties:
                      description: A limit that tasks share through `requires`.
                      properties:
                        capacity:
                          description: How much of it the running tasks may hold together.
                          format: int64
                          minimum: 0
                          type: integer
                      required:
                      - capacity
                      type: object
                    description: "Capacities of the semaphores that tasks require. Default: the most that any one task requires."
                    type: object
                  skip:
                    description: Tasks that never run, so their routes are never followed.
                    items:
                      type: string
                    type: array
                  startAt:
                    description: "The tasks to start at. Default: the roots, which no route names."
                    items:
                      type: string
                    type: array
                  storage:
                    description: "Where items, logs and job records go. Default: the chart's `storage`, or `--storage` in a local run."
                    nullable: true
                    properties:
                      endpoint:
                        description: The address of an S3-compatible store, such as `http://minio:9000`. Leave it out for AWS.
                        nullable: true
                        type: string
                        x-kubernetes-validations:
                        - rule: self.startsWith('http://') || self.startsWith('https://')
                          messageExpression: "'\"%s\" has no scheme; start it with https:// or http://'.format([self])"
                      region:
                        description: "The bucket's region. Default: `AWS_REGION`, else `us-east-1`."
                        nullable: true
                        type: string
                      secretRef:
                        description: A Secret with `AWS_ACCESS_KEY_ID` and `AWS_SECRET_ACCESS_KEY`. Without it the AWS SDK's usual chain applies.
                        nullable: true
                        properties:
                          name:
                            description: The Secret's name.
                            type: string
                        required:
                        - name
                        type: object
                      url:
                        description: "`s3://bucket/prefix`, or a folder in a local run. Every folder in the spec is relative to it."
                        type: string
                    required:
                    - url
                    type: object
                  suspend:
                    description: Start no more jobs until this is false again. Running jobs go on.
                    type: boolean
                  tags:
                    description: Tags that every job record inherits.
                    items:
                      type: string
                    type: array
                  tasks:
                    description: The graph. Among ready tasks, those declared first start first.
                    items:
                      description: One node of the graph. It has exactly one of `command`, `spider` and `issuer`.
                      properties:
                        checks:
                          description: "Limits that the items must meet: each job's, or an issuer task's as a whole. A miss is the outcome `check_failed`."
                          nullable: true
                          properties:
                            coverage:
                              additionalProperties:
                                type: string
                              description: For each JMESPath expression, the least share of items in which it is not null, `""`, `[]` or `{}`.
                              type: object
                            maxDrop:
                              description: The largest drop in items from the baseline, which is the lower median of the last five successes, such as `20%`.
                              nullable: true
                              type: string
                            maxRejects:
                              description: "For an issuer task: the largest share of the items read and created that may be set aside."
                              nullable: true
                              type: string
                            minItems:
                              description: The fewest items.
                              format: int64
                              minimum: 0
                              nullable: true
                              type: integer
                            stats:
                              additionalProperties:
                                description: The limits on one stat.
                                properties:
                                  max:
                                    description: "The largest value: a number, or a share of `of`."
                                    x-kubernetes-preserve-unknown-fields: true
                                  min:
                                    description: "The least value: a number, or a share of `of`."
                                    x-kubernetes-preserve-unknown-fields: true
                                  of:
                                    description: The stat that a share is taken of.
                                    nullable: true
                                    type: string
                                type: object
                              description: "For a spider: limits on Scrapy's stats. A stat that is absent is 0."
                              type: object
                            warnOnly:
                              description: Make a failed check a warning, and hold nothing back.
                              type: boolean
                          type: object
                        command:
                          description: A Jinja template. Each non-blank line that it renders is one parallel part, split into words as a shell would and run with no shell.
                          nullable: true
                          type: string
                        env:
                          description: Added to the Workflow's `env`. A variable of the same name replaces the Workflow's.
                          items:
                            description: EnvVar represents an environment variable present in a Container.
                            properties:
                              name:
                                description: Name of the environment variable. Must be a C_IDENTIFIER.
                                type: string
                              value:
                                description: "Variable references $(VAR_NAME) are expanded using the previously defined environment variables in the container and any service environment variables. If a variable cannot be resolved, the reference in the input string will be unchanged. Double $$ are reduced to a single $, which allows for escaping the $(VAR_NAME) syntax: i.e. \"$$(VAR_NAME)\" will produce the string literal \"$(VAR_NAME)\". Escaped references will never be expanded, regardless of whether the variable exists or not. Defaults to \"\"."
                                type: string
                              valueFrom:
                                description: Source for the environment variable's value. Cannot be used if value is not empty.
                                properties:
                                  configMapKeyRef:
                                    description: Selects a key of a ConfigMap.
                                    properties:
                                      key:
                                        description: The key to select.
                                        type: string
                                      name:
                                        description: "Name of the referent. This field is effectively required, but due to backwards compatibility is allowed to be empty. Instances of this type with an empty value here are almost certainly wrong. More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names"
                                        type: string
                                      optional:
                                        description: Specify whether the ConfigMap or its key must be defined
                                        type: boolean
                                    required:
                                    - key
                                    - name
                                    type: object
                                  fieldRef:
                                    description: "Selects a field of the pod: supports metadata.name, metadata.namespace, `metadata.labels['<KEY>']`, `metadata.annotations['<KEY>']`, spec.nodeName, spec.serviceAccountName, status.hostIP, status.podIP, status.podIPs."
                                    properties:
                                      apiVersion:
                                        description: Version of the schema the FieldPath is written in terms of, defaults to "v1".
                                        type: string
                                      fieldPath:
                                        description: Path of the field to select in the specified API version.
                                        type: string
                                    required:
                                    - fieldPath
                                    type: object
                                  resourceFieldRef:
                                    description: "Selects a resource of the container: only resources limits and requests (limits.cpu, limits.memory, limits.ephemeral-storage, requests.cpu, requests.memory and requests.ephemeral-storage) are currently supported."
                                    properties:
                                      containerName:
                                        description: "Container name: required for volumes, optional for env vars"
                                        type: string
                                      divisor:
                                        description: Specifies the output format of the exposed resources, defaults to "1"
                                        nullable: true
                                        x-kubernetes-int-or-string: true
                                      resource:
                                        description: "Required: resource to select"
                                        type: string
                                    required:
                                    - resource
                                    type: object
                                  secretKeyRef:
                                    description: Selects a key of a secret in the pod's namespace
                                    properties:
                                      key:
                                        description: The key of the secret to select from.  Must be a valid secret key.
                                        type: string
                                      name:
                                        description: "Name of the referent. This field is effectively required, but due to backwards compatibility is allowed to be empty. Instances of this type with an empty value here are almost certainly wrong. More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names"
                                        type: string
                                      optional:
                                        description: Specify whether the Secret or its key must be defined
                                        type: boolean
                                    required:
                                    - key
                                    - name
                                    type: object
                                type: object
                            required:
                            - name
                            type: object
                          type: array
                        image:
                          description: Replaces the Workflow's `image`.
                          nullable: true
                          type: string
                        initArgs:
                          description: Arguments appended to the command. Each is a template, and stays one argument.
                          items:
                            type: string
                          type: array
                        input:
                          description: "For a spider or a command: a file's items, or an earlier task's, shared among the parts."
                          nullable: true
                          properties:
                            csv:
                              description: "With `path`: how a CSV is read."
                              nullable: true
                              properties:
                                delimiter:
                                  description: "One character. Default: a comma, a semicolon, a tab or `|`, as the first rows show."
                                  nullable: true
                                  type: string
                                encoding:
                                  description: "Of files with no byte-order mark, such as `windows-1252` or `shift_jis`. Default: `utf-8`."
                                  nullable: true
                                  type: string
                                skipRows:
                                  description: "Lines above the header, blank ones included. Default: 0."
                                  format: int64
                                  minimum: 0
                                  nullable: true
                                  type: integer
                              type: object
                            format:
                              description: "With `path`: `json`, `csv` or `parquet`. Default: by content, else CSV for names that end in `.csv` or `.tsv`."
                              enum:
                              - json
                              - csv
                              - parquet
                              type: string
                            parts:
                              description: "Item i goes to part i modulo this. Default: 1."
                              format: int64
                              minimum: 0
                              nullable: true
                              type: integer
                            path:
                              description: A file or a folder, relative to `storage.url`. It is a template. Nothing is consumed.
                              nullable: true
                              type: string
                            perPart:
                              description: "With `task`, in place of `parts`: each part gets this many consecutive items, in as many parts as that takes."
                              format: int64
                              minimum: 0
                              nullable: true
                              type: integer
                            task:
                              description: "In place of `path`: the spider or command task whose items of this run are read. It is waited for."
                              nullable: true
                              type: string
                          type: object
                        issuer:
                          description: An Issuer spec that runs until its input is drained. Its input slots are the task's parts.
                          nullable: true
                          properties:
                            changes:
                              description: "In an issuer task: issue what is new, changed and gone since the earlier runs."
                              nullable: true
                              properties:
                                emit:
                                  description: "Which of `new`, `changed`, `gone` and `unchanged` are issued. Default: `[new, changed, gone]`."
                                  items:
                                    enum:
                                    - new
                                    - changed
                                    - gone
                                    - unchanged
                                    type: string
                                  type: array
                                fields:
                                  description: "The names or dotted paths whose values are compared. Default: every field but the stamps."
                                  items:
                                    type: string
                                  type: array
                                goneAfterRuns:
                                  description: "An id is gone after this many complete runs without it. Default: 2."
                                  format: int64
                                  minimum: 0
                                  type: integer
                                ignore:
                                  description: Names or dotted paths that are never compared.
                                  items:
                                    type: string
                                  type: array
                                maxGone:
                                  description: "The largest share of the known ids that may go in one run. More is `check_failed`. Default: 50%."
                                  type: string
                              type: object
                            closeOnNoInputs:
                              description: Flush and end when the input is drained. Always true for an issuer task.
                              type: boolean
                            dedupe:
                              description: Which ids count as duplicates.
                              properties:
                                alsoLoad:
                                  description: Folders of earlier output whose ids count as issued at the time in each file's name.
                                  items:
                                    description: Batch files whose ids are duplicates.
                                    properties:
                                      csv:
                                        description: How the CSV files are written.
                                        nullable: true
                                        properties:
                                          delimiter:
                                            description: "One character. Default: a comma, a semicolon, a tab or `|`, as the first rows show."
                                            nullable: true
                                            type: string
                                          encoding:
                                            description: "Of files with no byte-order mark, such as `windows-1252` or `shift_jis`. Default: `utf-8`."
                                            nullable: true
                                            type: string
                                          skipRows:
                                            description: "Lines above the header, blank ones included. Default: 0."
                                            format: int64
                                            minimum: 0
                                            nullable: true
                                            type: integer
                                        type: object
                                      folder:
                                        description: The folder, relative to its storage.
                                        type: string
                                      format:
                                        description: "`json`, `csv` or `parquet`. Default: by content, else `csv` for `.csv` and `.tsv`."
                                        enum:
                                        - json
                                        - csv
                                        - parquet
                                        type: string
                                      idFields:
                                        description: "Fields that hold the id; the first that an item has is used. Default: `[id]`."
                                        items:
                                          type: string
                                        type: array
                                      nameRegex:
                                        description: Read only files whose base name this regular expression finds a match in.
                                        nullable: true
                                        type: string
                                      prefix:
                                        description: Read only names that start with this.
                                        type: string
                                      storage:
                                        description: "Another bucket or account, such as the one that is delivered to. Default: the issuer's `storage`."
                                        nullable: true
                                        properties:
                                          endpoint:
                                            description: The address of an S3-compatible store, such as `http://minio:9000`. Leave it out for AWS.
                                            nullable: true
                                            type: string
                                          region:
                                            description: "The bucket's region. Default: `AWS_REGION`, else `us-east-1`."
                                            nullable: true
                                            type: string
                                          secretRef:
                                            description: A Secret with `AWS_ACCESS_KEY_ID` and `AWS_SECRET_ACCESS_KEY`. Without it the AWS SDK's usual chain applies.
                                            nullable: true
                                            properties:
                                              name:
                                                description: The Secret's name.
                                                type: string
                                            required:
                                            - name
                                            type: object
                                          url:
                                            description: "`s3://bucket/prefix`, or a folder in a local run. Every folder in the spec is relative to it."
                                            type: string
                                        required:
                                        - url
                                        type: object
                                    required:
                                    - folder
                                    type: object
                                  type: array
                                enabled:
                                  description: "With false every item is kept. Default: true."
                                  type: boolean
                                loadDeliveredIdsDays:
                                  description: An id is a duplicate for this many days from when it was issued, rounded up to a whole UTC day, across restarts. Without it memory is bounded and a restart may forget. Also read from `LOAD_DELIVERED_IDS_DAYS` in `env`.
                                  format: int64
                                  minimum: 0
                                  nullable: true
                                  type: integer
                                  x-kubernetes-validations:
                                  - rule: self >= 1 && self <= 3650
                                    messageExpression: "'is %d; choose a number from 1 to 3650'.format([self])"
                              type: object
                            env:
                              description: Environment variables of each pod, as on a container.
                              items:
                                description: EnvVar represents an environment variable present in a Container.
                                properties:
                                  name:
                                    description: Name of the environment variable. Must be a C_IDENTIFIER.
                                    type: string
                                  value:
                                    description: "Variable references $(VAR_NAME) are expanded using the previously defined environment variables in the container and any service environment variables. If a variable cannot be resolved, the reference in the input string will be unchanged. Double $$ are reduced to a single $, which allows for escaping the $(VAR_NAME) syntax: i.e. \"$$(VAR_NAME)\" will produce the string literal \"$(VAR_NAME)\". Escaped references will never be expanded, regardless of whether the variable exists or not. Defaults to \"\"."
                                    type: string
                                  valueFrom:
                                    description: Source for the environment variable's value. Cannot be used if value is not empty.
                                    properties:
                                      configMapKeyRef:
                                        description: Selects a key of a ConfigMap.
                                        properties:
                                          key:
                                            description: The key to select.
                                            type: string
                                          name:
                                            description: "Name of the referent. This field is effectively required, but due to backwards compatibility is allowed to be empty. Instances of this type with an empty value here are almost certainly wrong. More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names"
                                            type: string
                                          optional:
                                            description: Specify whether the ConfigMap or its key must be defined
                                            type: boolean
                                        required:
                                        - key
                                        - name
                                        type: object
                                      fieldRef:
                                        description: "Selects a field of the pod: supports metadata.name, metadata.namespace, `metadata.labels['<KEY>']`, `metadata.annotations['<KEY>']`, spec.nodeName, spec.serviceAccountName, status.hostIP, status.podIP, status.podIPs."
                                        properties:
                                          apiVersion:
                                            description: Version of the schema the FieldPath is written in terms of, defaults to "v1".
                                            type: string
                                          fieldPath:
                                            description: Path of the field to select in the specified API version.
                                            type: string
                                        required:
                                        - fieldPath
                                        type: object
                                      resourceFieldRef:
                                        description: "Selects a resource of the container: only resources limits and requests (limits.cpu, limits.memory, limits.ephemeral-storage, requests.cpu, requests.memory and requests.ephemeral-storage) are currently supported."
                                        properties:
                                          containerName:
                                            description: "Container name: required for volumes, optional for env vars"
                                            type: string
                                          divisor:
                                            description: Specifies the output format of the exposed resources, defaults to "1"
                                            nullable: true
                                            x-kubernetes-int-or-string: true
                                          resource:
                                            description: "Required: resource to select"
                                            type: string
                                        required:
                                        - resource
                                        type: object
                                      secretKeyRef:
                                        description: Selects a key of a secret in the pod's namespace
                                        properties:
                                          key:
                                            description: The key of the secret to select from.  Must be a valid secret key.
                                            type: string
                                          name:
                                            description: "Name of the referent. This field is effectively required, but due to backwards compatibility is allowed to be empty. Instances of this type with an empty value here are almost certainly wrong. More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names"
                                            type: string
                                          optional:
                                            description: Specify whether the Secret or its key must be defined
                                            type: boolean
                                        required:
                                        - key
                                        - name
                                        type: object
                                    type: object
                                required:
                                - name
                                type: object
                              type: array
                            explodeInputItems:
                              description: A JMESPath expression. Each element of its result is an item, and a record with no match gives none.
                              nullable: true
                              type: string
                            image:
                              description: "The image that holds your pipelets. Default: Sluice's own, which is enough without pipelets."
                              nullable: true
                              type: string
                            input:
                              description: What to read.
                              properties:
                                files:
                                  description: "Files in a folder: JSON, CSV or Parquet; plain, gzip or zstd."
                                  nullable: true
                                  properties:
                                    csv:
                                      description: How the CSV files are written.
                                      nullable: true
                                      properties:
                                        delimiter:
                                          description: "One character. Default: a comma, a semicolon, a tab or `|`, as the first rows show."
                                          nullable: true
                                          type: string
                                        encoding:
                                          description: "Of files with no byte-order mark, such as `windows-1252` or `shift_jis`. Default: `utf-8`."
                                          nullable: true
                                          type: string
                                        skipRows:
                                          description: "Lines above the header, blank ones included. Default: 0."
                                          format: int64
                                          minimum: 0
                                          nullable: true
                                          type: integer
                                      type: object
                                    folder:
                                      description: The folder, relative to `storage.url`.
                                      nullable: true
                                      type: string
                                    format:
                                      description: "`json`, `csv` or `parquet`. With it, a run that could read nothing fails, and its files stay. Default: by content, else `csv` for `.csv` and `.tsv`."
                                      enum:
                                      - json
                                      - csv
                                      - parquet
                                      type: string
                                    issuer:
                                      description: "In place of `folder`: the Issuer, or the issuer task of the same Workflow, whose output is read, with a pod for each of its slots."
                                      nullable: true
                                      type: string
                                    keep:
                                      description: Leave consumed inputs in place and remember them.
                                      type: boolean
                                    processedFolder:
                                      description: Move consumed inputs to this folder. By default they are deleted.
                                      nullable: true
                                      type: string
                                    slot:
                                      description: Read only names that start with this slot and `_`.
                                      nullable: true
                                      x-kubernetes-int-or-string: true
                                    slots:
                                      description: "N: one pod for each of the name prefixes `0_` to `N-1_`."
                                      format: int64
                                      minimum: 0
                                      nullable: true
                                      type: integer
                                      x-kubernetes-validations:
                                      - rule: self >= 1 && self <= 1024
                                        messageExpression: "'is %d; choose a number from 1 to 1024'.format([self])"
                                  type: object
                                  x-kubernetes-validations:
                                  - rule: has(self.folder) || has(self.issuer)
                                    message: is empty; set one of folder, issuer
                                  - rule: "!has(self.folder) || !has(self.issuer)"
                                    message: has folder and issuer; keep one of them
                                  - rule: "!has(self.slots) || !has(self.slot)"
                                    message: slots is set too; keep one of them
                                    fieldPath: .slot
                                  - rule: "!has(self.keep) || !self.keep || !has(self.processedFolder)"
                                    message: processedFolder is set too; either leave inputs in place or move them
                                    fieldPath: .keep
                                idleBackoff:
                                  description: How long to wait before looking again when there is no input.
                                  properties:
                                    factor:
                                      description: "Each wait is this many times the last. Default: 2."
                                      format: double
                                      type: number
                                    max:
                                      description: "The longest wait. Default: 30s."
                                      type: string
                                    min:
                                      description: "The first wait. Default: 1s."
                                      type: string
                                  type: object
                                jobs:
                                  description: The items of finished jobs. Each issuer consumes each job once, on its own account.
                                  nullable: true
                                  properties:
                                    includeRunning:
                                      description: Read a job's batches as they are stored, as a frontier loop needs.
                                      type: boolean
                                    scopeToFlowId:
                                      description: Read only the jobs of this run. With no flow id it reads every job, and warns.
                                      type: boolean
                                    setItemSource:
                                      description: "Stamp the spider's canonical name on each item as `source`. Default: true."
                                      nullable: true
                                      type: boolean
                                    since:
                                      description: Ignore jobs that ended before this time, such as `2026-01-31T00:00:00Z`.
                                      format: date-time
                                      nullable: true
                                      type: string
                                    skipFailed:
                                      description: Leave out attempts that did not succeed. With `includeRunning`, a job is then read only once it has ended.
                                      type: boolean
                                    skipRetried:
                                      description: Leave out attempts that were retried. By default every stored item is read.
                                      type: boolean
                                    target:
                                      description: "Which jobs: `spider:NAME`, `canonical:NAME`, or `class:NAME` for any base class."
                                      type: string
                                  required:
                                  - target
                                  type: object
                                  x-kubernetes-validations:
                                  - rule: "!(has(self.skipRetried) && self.skipRetried && has(self.includeRunning) && self.includeRunning)"
                                    message: a running job may yet be retried; drop this or includeRunning
                                    fieldPath: .skipRetried
                                maxInputsPerLoop:
                                  description: "The most inputs that are taken before looking for new ones. Sources take turns, and the first turn rotates. Default: 1000."
                                  format: int64
                                  minimum: 0
                                  nullable: true
                                  type: integer
                                redis:
                                  description: A Redis list of JSON items.
                                  nullable: true
                                  properties:
                                    key:
                                      description: The list's key, such as `books:items`.
                                      type: string
                                    maxConnections:
                                      description: "The most connections that one pod opens. Default: 16."
                                      format: int64
                                      minimum: 0
                                      nullable: true
                                      type: integer
                                    protocol:
                                      description: "The RESP version, 2 or 3. Default: 2."
                                      format: int64
                                      maximum: 255
                                      minimum: 0
                                      nullable: true
                                      type: integer
                                      x-kubernetes-validations:
                                      - rule: self == 2 || self == 3
                                        message: is no RESP version; write 2 or 3
                                    replicas:
                                      description: "How many pods share the list. Each dedupes on its own. Default: 1."
                                      format: int64
                                      minimum: 0
                                      nullable: true
                                      type: integer
                                      x-kubernetes-validations:
                                      - rule: self >= 1 && self <= 1024
                                        messageExpression: "'is %d; choose a number from 1 to 1024'.format([self])"
                                    timeout:
                                      description: "How long to wait for a connection or a reply. Default: 30s."
                                      nullable: true
                                      type: string
                                    url:
                                      description: "The server: `redis://host:6379/0`, or `rediss://` for TLS. Default: the variable `REDIS_URL`."
                                      nullable: true
                                      type: string
                                    urlSecretRef:
                                      description: A Secret that holds the URL, for one with a password. A local run reads `REDIS_URL` instead.
                                      nullable: true
                                      properties:
                                        key:
                                          description: The key in the Secret's data.
                                          type: string
                                        name:
                                          description: The Secret's name.
                                          type: string
                                      required:
                                      - key
                                      - name
                                      type: object
                                  type: object
                                  x-kubernetes-validations:
                                  - rule: has(self.key)
                                    message: is missing; name the list, such as books:items
                                    fieldPath: .key
                                  - rule: "!has(self.url) || !has(self.urlSecretRef)"
                                    message: urlSecretRef is set too; keep one of them
                                    fieldPath: .url
                                source:
                                  description: "The source of items that have none. Default: the issuer's name."
                                  nullable: true
                                  type: string
                              type: object
                              x-kubernetes-validations:
                              - rule: has(self.files) || has(self.jobs) || has(self.redis)
                                message: is empty; set one of files, jobs, redis
                              - rule: "!has(self.files) || !has(self.jobs)"
                                message: has files and jobs; keep one of them
                              - rule: "!has(self.files) || !has(self.redis)"
                                message: has files and redis; keep one of them
                              - rule: "!has(self.jobs) || !has(self.redis)"
                                message: has jobs and redis; keep one of them
                            itemId:
                              description: "A JMESPath expression for an item's id. Default: `id`."
                              nullable: true
                              type: string
                            maxMemory:
                              description: "Memory for open batches and merges. Beyond it they spill to disk. Default: 256Mi."
                              nullable: true
                              x-kubernetes-int-or-string: true
                            notify:
                              description: Whom to tell when the Issuer stalls or recovers. An issuer task has its Workflow's.
                              items:
                                description: A URL that gets a POST for each event.
                                properties:
                                  body:
                                    description: "JSON whose strings are templates over the default body's fields, such as `{content: \"{{ text }}\"}`."
                                    x-kubernetes-preserve-unknown-fields: true
                                  events:
                                    description: "Any of `failed`, `stalled`, `warning`, `recovered` and `succeeded`. Default: all but `succeeded`."
                                    items:
                                      enum:
                                      - failed
                                      - stalled
                                      - warning
                                      - recovered
                                      - succeeded
                                      type: string
                                    nullable: true
                                    type: array
                                  headers:
                                    description: Headers of the request, written as `env` on a container.
                                    items:
                                      description: EnvVar represents an environment variable present in a Container.
                                      properties:
                                        name:
                                          description: Name of the environment variable. Must be a C_IDENTIFIER.
                                          type: string
                                        value:
                                          description: "Variable references $(VAR_NAME) are expanded using the previously defined environment variables in the container and any service environment variables. If a variable cannot be resolved, the reference in the input string will be unchanged. Double $$ are reduced to a single $, which allows for escaping the $(VAR_NAME) syntax: i.e. \"$$(VAR_NAME)\" will produce the string literal \"$(VAR_NAME)\". Escaped references will never be expanded, regardless of whether the variable exists or not. Defaults to \"\"."
                                          type: string
                                        valueFrom:
                                          description: Source for the environment variable's value. Cannot be used if value is not empty.
                                          properties:
                                            configMapKeyRef:
                                              description: Selects a key of a ConfigMap.
                                              properties:
                                                key:
                                                  description: The key to select.
                                                  type: string
                                                name:
                                                  description: "Name of the referent. This field is effectively required, but due to backwards compatibility is allowed to be empty. Instances of this type with an empty value here are almost certainly wrong. More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names"
                                                  type: string
                                                optional:
                                                  description: Specify whether the ConfigMap or its key must be defined
                                                  type: boolean
                                              required:
                                              - key
                                              - name
                                              type: object
                                            fieldRef:
                                              description: "Selects a field of the pod: supports metadata.name, metadata.namespace, `metadata.labels['<KEY>']`, `metadata.annotations['<KEY>']`, spec.nodeName, spec.serviceAccountName, status.hostIP, status.podIP, status.podIPs."
                                              properties:
                                                apiVersion:
                                                  description: Version of the schema the FieldPath is written in terms of, defaults to "v1".
                                                  type: string
                                                fieldPath:
                                                  description: Path of the field to select in the specified API version.
                                                  type: string
                                              required:
                                              - fieldPath
                                              type: object
                                            resourceFieldRef:
                                              description: "Selects a resource of the container: only resources limits and requests (limits.cpu, limits.memory, limits.ephemeral-storage, requests.cpu, requests.memory and requests.ephemeral-storage) are currently supported."
                                              properties:
                                                containerName:
                                                  description: "Container name: required for volumes, optional for env vars"
                                                  type: string
                                                divisor:
                                                  description: Specifies the output format of the exposed resources, defaults to "1"
                                                  nullable: true
                                                  x-kubernetes-int-or-string: true
                                                resource:
                                                  description: "Required: resource to select"
                                                  type: string
                                              required:
                                              - resource
                                              type: object
                                            secretKeyRef:
                                              description: Selects a key of a secret in the pod's namespace
                                              properties:
                                                key:
                                                  description: The key of the secret to select from.  Must be a valid secret key.
                                                  type: string
                                                name:
                                                  description: "Name of the referent. This field is effectively required, but due to backwards compatibility is allowed to be empty. Instances of this type with an empty value here are almost certainly wrong. More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names"
                                                  type: string
                                                optional:
                                                  description: Specify whether the Secret or its key must be defined
                                                  type: boolean
                                              required:
                                              - key
                                              - name
                                              type: object
                                          type: object
                                      required:
                                      - name
                                      type: object
                                    type: array
                                  url:
                                    description: The URL, where it is no secret.
                                    nullable: true
                                    type: string
                                  urlSecretRef:
                                    description: The Secret that holds the URL. A local run reads `NOTIFY_URL_NAME_KEY`.
                                    nullable: true
                                    properties:
                                      key:
                                        description: The key in the Secret's data.
                                        type: string
                                      name:
                                        description: The Secret's name.
                                        type: string
                                    required:
                                    - key
                                    - name
                                    type: object
                                type: object
                              type: array
                            output:
                              description: Where and how batches are written. It may be left out where there are `seeds`.
                              nullable: true
                              properties:
                                columns:
                                  description: "For CSV and Parquet: the fields to write, in order. Each is a name or a dotted path."
                                  items:
                                    type: string
                                  nullable: true
                                  type: array
                                csv:
                                  description: "For CSV: the delimiter and the byte-order mark."
                                  nullable: true
                                  properties:
                                    bom:
                                      description: Start each file with a byte-order mark, without which Excel misreads accents.
                                      type: boolean
                                    delimiter:
                                      description: "One character, such as `;` or a tab. Default: a comma."
                                      nullable: true
                                      type: string
                                  type: object
                                fileName:
                                  description: "A template for a batch's name, over `slot`, `source`, `time`, `input_slot`, `flow_id`, a task's `run` and `job` (`key`, `spider`, `args`). It may hold `/`. Default: `[SLOT_][SOURCE_]TIME[_INPUTSLOT].FORMAT`."
                                  nullable: true
                                  type: string
                                fileSize:
                                  description: "Items in a batch, unless a flush cuts it short. Default: 10000."
                                  format: int64
                                  minimum: 0
                                  type: integer
                                  x-kubernetes-validations:
                                  - rule: self >= 1 && self <= 4294967295
                                    messageExpression: "'is %d; choose a number from 1 to 4294967295'.format([self])"
                                flushOnEachInput:
                                  description: Flush the partial batches at the end of each input.
                                  type: boolean
                                flushWhenSourceStopped:
                                  description: "Flush a source's partial batch once it has had no running job and no input for this long. Default: 1m."
                                  type: string
                                folder:
                                  description: The folder, relative to the output's storage. Required.
                                  type: string
                                format:
                                  description: "`jl.gz`, `jl`, `jl.zst`, `json`, `csv`, `csv.gz` or `parquet`. Default: `jl.gz`."
                                  enum:
                                  - jl.gz
                                  - jl
                                  - jl.zst
                                  - json
                                  - csv
                                  - csv.gz
                                  - parquet
                                  type: string
                                headers:
                                  additionalProperties:
                                    type: string
                                  description: "By column: its name in the file. Default: the column itself."
                                  type: object
                                manifest:
                                  description: A template for the path, relative to `folder`, of a file that lists the run's batches and appears after them.
                                  nullable: true
                                  type: string
                                maxWait:
                                  description: Flush any partial batch at this age.
                                  nullable: true
                                  type: string
                                parallelOutputs:
                                  description: "How many slots the items are spread over, by the MD5 of `routeBy`. Default: 1."
                                  format: int64
                                  minimum: 0
                                  type: integer
                                  x-kubernetes-validations:
                                  - rule: self >= 1 && self <= 1024
                                    messageExpression: "'is %d; choose a number from 1 to 1024'.format([self])"
                                publish:
                                  description: "`asReady`, or in an issuer task `atEnd`: nothing takes effect until every part has drained and the checks have passed. Default: `asReady`, unless `checks`, `changes`, `manifest` or `writeEmpty` is set."
                                  enum:
                                  - asReady
                                  - atEnd
                                  type: string
                                routeBy:
                                  description: "A JMESPath expression for the value that picks an item's slot. Default: `id`, the value of `itemId`."
                                  type: string
                                separateBySource:
                                  description: "Keep each source in batches of its own. Default: true."
                                  type: boolean
                                slot:
                                  description: One fixed slot for every item.
                                  nullable: true
                                  x-kubernetes-int-or-string: true
                                stamp:
                                  description: "The fields that the issuer writes into each item; `[]` for a customer's file. Default: `[id, input_source, source]`."
                                  items:
                                    enum:
                                    - id
                                    - input_source
                                    - source
                                    type: string
                                  type: array
                                storage:
                                  description: "Deliver to another bucket or account. Default: the issuer's `storage`."
                                  nullable: true
                                  properties:
                                    endpoint:
                                      description: The address of an S3-compatible store, such as `http://minio:9000`. Leave it out for AWS.
                                      nullable: true
                                      type: string
                                      x-kubernetes-validations:
                                      - rule: self.startsWith('http://') || self.startsWith('https://')
                                        messageExpression: "'\"%s\" has no scheme; start it with https:// or http://'.format([self])"
                                    region:
                                      description: "The bucket's region. Default: `AWS_REGION`, else `us-east-1`."
                                      nullable: true
                                      type: string
                                    secretRef:
                                      description: A Secret with `AWS_ACCESS_KEY_ID` and `AWS_SECRET_ACCESS_KEY`. Without it the AWS SDK's usual chain applies.
                                      nullable: true
                                      properties:
                                        name:
                                          description: The Secret's name.
                                          type: string
                                      required:
                                      - name
                                      type: object
                                    url:
                                      description: "`s3://bucket/prefix`, or a folder in a local run. Every folder in the spec is relative to it."
                                      type: string
                                  required:
                                  - url
                                  type: object
                                types:
                                  additionalProperties:
                                    type: string
                                  description: "For Parquet, by column: `string`, `bool`, `int64`, `double`, `decimal(P,S)`, `date`, `timestamp`, `json` or `list<T>`. An item that does not fit is set aside. Default: `string`."
                                  type: object
                                whenInDoubt:
                                  description: "What to do when nothing proves whether a batch appeared: `stall` until `sluice publish` says, `resend` it under the same name, which may double it, or `skip` it, which may lose it. Default: `stall`, or `resend` with a manifest."
                                  enum:
                                  - stall
                                  - resend
                                  - skip
                                  type: string
                                writeEmpty:
                                  description: Write one empty batch for a run with no items.
                                  type: boolean
                              type: object
                              x-kubernetes-validations:
                              - rule: has(self.folder)
                                message: names no folder; write one under storage.url, such as items
                                fieldPath: .folder
                              - rule: "!has(self.slot) || !has(self.parallelOutputs) || self.parallelOutputs == 1"
                                message: parallelOutputs is set too; choose one fixed slot or several
                                fieldPath: .slot
                              - rule: "!(has(self.format) && self.format in ['csv', 'csv.gz', 'parquet']) || has(self.columns) && size(self.columns) > 0"
                                message: is missing; list the fields that the file has
                                fieldPath: .columns
                              - rule: has(self.format) && self.format in ['csv', 'csv.gz', 'parquet'] || !has(self.columns)
                                message: only CSV and Parquet have columns; set format, or drop this
                                fieldPath: .columns
                            pod:
                              description: A partial pod template (`metadata` and `spec`), merged over each generated pod.
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                            rejects:
                              description: Where bad lines, items and files are set aside.
                              properties:
                                folder:
                                  description: "The folder, relative to `storage.url`. Default: `rejected/NAME`."
                                  nullable: true
                                  type: string
                                stopAfter:
                                  description: "When this many well-formed items in a row lack an id or fail in a step, the issuer stalls and the inputs stay. Default: 100."
                                  format: int64
                                  minimum: 0
                                  type: integer
                                  x-kubernetes-validations:
                                  - rule: self >= 1 && self <= 4294967295
                                    messageExpression: "'is %d; choose a number from 1 to 4294967295'.format([self])"
                              type: object
                            resources:
                              description: Requests and limits of each pod, as on a container. The number of threads follows the CPU limit.
                              nullable: true
                              properties:
                                claims:
                                  description: "Claims lists the names of resources, defined in spec.resourceClaims, that are used by this container.\n\nThis is an alpha field and requires enabling the DynamicResourceAllocation feature gate.\n\nThis field is immutable. It can only be set for containers."
                                  items:
                                    description: ResourceClaim references one entry in PodSpec.ResourceClaims.
                                    properties:
                                      name:
                                        description: Name must match the name of one entry in pod.spec.resourceClaims of the Pod where this field is used. It makes that resource available inside a container.
                                        type: string
                                      request:
                                        description: Request is the name chosen for a request in the referenced claim. If empty, everything from the claim is made available, otherwise only the result of this request.
                                        type: string
                                    required:
                                    - name
                                    type: object
                                  type: array
                                limits:
                                  additionalProperties:
                                    x-kubernetes-preserve-unknown-fields: true
                                  description: "Limits describes the maximum amount of compute resources allowed. More info: https://kubernetes.io/docs/concepts/configuration/manage-resources-containers/"
                                  type: object
                                requests:
                                  additionalProperties:
                                    x-kubernetes-preserve-unknown-fields: true
                                  description: "Requests describes the minimum amount of compute resources required. If Requests is omitted for a container, it defaults to Limits if that is explicitly specified, otherwise to an implementation-defined value. Requests cannot exceed Limits. More info: https://kubernetes.io/docs/concepts/configuration/manage-resources-containers/"
                                  type: object
                              type: object
                            seeds:
                              description: Side outputs to a crawl frontier, taken from each record before it is exploded.
                              items:
                                description: URLs that are sent back to a crawl.
                                properties:
                                  dedupe:
                                    description: "Send a seed to a key once, remembered as ids are, so that pages which link to each other end. Default: true."
                                    nullable: true
                                    type: boolean
                                  from:
                                    description: "What `select` sees: each `record` as it was read, or each `item` after the steps. Default: record."
                                    enum:
                                    - record
                                    - item
                                    type: string
                                  redis:
                                    description: Where the seeds are pushed, at least once each.
                                    properties:
                                      key:
                                        description: A template over `source`, such as `{{ source }}:start_urls`.
                                        type: string
                                      maxConnections:
                                        description: "The most connections that one pod opens. Default: 16."
                                        format: int64
                                        minimum: 0
                                        nullable: true
                                        type: integer
                                      protocol:
                                        description: "The RESP version, 2 or 3. Default: 2."
                                        format: int64
                                        maximum: 255
                                        minimum: 0
                                        nullable: true
                                        type: integer
                                      timeout:
                                        description: "How long to wait for a connection or a reply. Default: 30s."
                                        nullable: true
                                        type: string
                                      type:
                                        description: "The key's type: `list`, `set` or `zset`. Default: `list`."
                                        enum:
                                        - list
                                        - set
                                        - zset
                                        type: string
                                      url:
                                        description: "The server: `redis://host:6379/0`, or `rediss://` for TLS. Default: the variable `REDIS_URL`."
                                        nullable: true
                                        type: string
                                      urlSecretRef:
                                        description: A Secret that holds the URL, for one with a password. A local run reads `REDIS_URL` instead.
                                        nullable: true
                                        properties:
                                          key:
                                            description: The key in the Secret's data.
                                            type: string
                                          name:
                                            description: The Secret's name.
                                            type: string
                                        required:
                                        - key
                                        - name
                                        type: object
                                    type: object
                                  select:
                                    description: A JMESPath expression that gives URLs, or objects with `url`, `meta`, `method` and form fields.
                                    type: string
                                required:
                                - redis
                                - select
                                type: object
                              type: array
                            stateName:
                              description: "Names the stored state: consumed inputs, partial batches and ids. Default: the Issuer's name; in a Workflow, the (Cron)Workflow's and the task's."
                              nullable: true
                              type: string
                            steps:
                              description: What is done to each item, in order, before its id is taken.
                              items:
                                description: Exactly one of `filter`, `set`, `remove`, `validate`, `pipelet` and `merge`.
                                properties:
                                  filter:
                                    description: A JMESPath expression. Items for which it is true are kept.
                                    nullable: true
                                    type: string
                                  merge:
                                    description: Accumulates one input, and issues one item for each group at its end.
                                    nullable: true
                                    properties:
                                      by:
                                        description: A JMESPath expression for the group's key. An item with none is rejected.
                                        type: string
                                      fields:
                                        additionalProperties:
                                          enum:
                                          - first
                                          - last
                                          - sum
                                          - min
                                          - max
                                          - count
                                          - collect
                                          - union
                                          type: string
                                        description: "How each field is merged: `first` (the default), `last`, `sum`, `min`, `max`, `count`, `collect` or `union`. Each skips missing and null values."
                                        type: object
                                    required:
                                    - by
                                    type: object
                                  pipelet:
                                    description: Your own code.
                                    nullable: true
                                    properties:
                                      batchSize:
                                        description: "The most items in one call of `consume_multiple`. Default: 100."
                                        format: int64
                                        minimum: 0
                                        type: integer
                                      command:
                                        description: A program in any language that speaks the pipelet line protocol.
                                        items:
                                          type: string
                                        nullable: true
                                        type: array
                                      config:
                                        description: The pipelet's config. It is checked against `getArguments()`, whose defaults are filled in.
                                        type: object
                                        x-kubernetes-preserve-unknown-fields: true
                                      files:
                                        description: "The root of `self.files`: a path in the image or an `s3://` URL. Default: the pipelet's folder."
                                        nullable: true
                                        type: string
                                      onError:
                                        description: "What becomes of an item that is out of tries: `reject` sets it aside, `stall` stops the issuer. Default: `reject`."
                                        enum:
                                        - reject
                                        - stall
                                        type: string
                                      python:
                                        description: A `PipeletV1` class, as `module:Class` or `path/to/file.py`.
                                        nullable: true
                                        type: string
                                      retries:
                                        description: "More tries for an item whose call raised, timed out or killed its process. Default: 2."
                                        format: int64
                                        minimum: 0
                                        type: integer
                                      secrets:
                                        additionalProperties:
                                          description: One value of a Secret in the same namespace.
                                          properties:
                                            key:
                                              description: The key in the Secret's data.
                                              type: string
                                            name:
                                              description: The Secret's name.
                                              type: string
                                          required:
                                          - key
                                          - name
                                          type: object
                                        description: Config values from Secrets. A local run reads the variable of the same name in capitals.
                                        type: object
                                      threads:
                                        description: "Threads in each process, for blocking calls. Default: 1."
                                        format: int64
                                        minimum: 0
                                        type: integer
                                      timeout:
                                        description: "The time allowed for one call. Default: 60s."
                                        type: string
                                      workers:
                                        description: "Processes. Default: 1."
                                        format: int64
                                        minimum: 0
                                        type: integer
                                    type: object
                                    x-kubernetes-validations:
                                    - rule: has(self.python) || has(self.command)
                                      message: is empty; set one of python, command
                                    - rule: "!has(self.python) || !has(self.command)"
                                      message: has python and command; keep one of them
                                  remove:
                                    description: Fields to drop.
                                    items:
                                      type: string
                                    nullable: true
                                    type: array
                                  set:
                                    additionalProperties:
                                      type: string
                                    description: Fields to write, each with a JMESPath expression over the item as it was before this step.
                                    nullable: true
                                    type: object
                                  validate:
                                    description: A JSON Schema. Items that break it are set aside.
                                    nullable: true
                                    properties:
                                      file:
                                        description: The path of a JSON file in the image that holds the schema.
                                        nullable: true
                                        type: string
                                      schema:
                                        description: The schema itself. Its draft is 2020-12, unless `$schema` names another.
                                        type: object
                                        x-kubernetes-preserve-unknown-fields: true
                                    type: object
                                    x-kubernetes-validations:
                                    - rule: has(self.schema) || has(self.file)
                                      message: is empty; set one of schema, file
                                    - rule: "!has(self.schema) || !has(self.file)"
                                      message: has schema and file; keep one of them
                                type: object
                                x-kubernetes-validations:
                                - rule: has(self.filter) || has(self.set) || has(self.remove) || has(self.validate) || has(self.pipelet) || has(self.merge)
                                  message: is empty; set one of filter, set, remove, validate, pipelet, merge
                                - rule: "!has(self.filter) || !has(self.set)"
                                  message: has filter and set; keep one of them
                                - rule: "!has(self.filter) || !has(self.remove)"
                                  message: has filter and remove; keep one of them
                                - rule: "!has(self.filter) || !has(self.validate)"
                                  message: has filter and validate; keep one of them
                                - rule: "!has(self.filter) || !has(self.pipelet)"
                                  message: has filter and pipelet; keep one of them
                                - rule: "!has(self.filter) || !has(self.merge)"
                                  message: has filter and merge; keep one of them
                                - rule: "!has(self.set) || !has(self.remove)"
                                  message: has set and remove; keep one of them
                                - rule: "!has(self.set) || !has(self.validate)"
                                  message: has set and validate; keep one of them
                                - rule: "!has(self.set) || !has(self.pipelet)"
                                  message: has set and pipelet; keep one of them
                                - rule: "!has(self.set) || !has(self.merge)"
                                  message: has set and merge; keep one of them
                                - rule: "!has(self.remove) || !has(self.validate)"
                                  message: has remove and validate; keep one of them
                                - rule: "!has(self.remove) || !has(self.pipelet)"
                                  message: has remove and pipelet; keep one of them
                                - rule: "!has(self.remove) || !has(self.merge)"
                                  message: has remove and merge; keep one of them
                                - rule: "!has(self.validate) || !has(self.pipelet)"
                                  message: has validate and pipelet; keep one of them
                                - rule: "!has(self.validate) || !has(self.merge)"
                                  message: has validate and merge; keep one of them
                                - rule: "!has(self.pipelet) || !has(self.merge)"
                                  message: has pipelet and merge; keep one of them
                              type: array
                              maxItems: 100
                            storage:
                              description: "Where inputs, batches and state are. Default: the chart's `storage`, or `--storage` in a local run."
                              nullable: true
                              properties:
                                endpoint:
                                  description: The address of an S3-compatible store, such as `http://minio:9000`. Leave it out for AWS.
                                  nullable: true
                                  type: string
                                  x-kubernetes-validations:
                                  - rule: self.startsWith('http://') || self.startsWith('https://')
                                    messageExpression: "'\"%s\" has no scheme; start it with https:// or http://'.format([self])"
                                region:
                                  description: "The bucket's region. Default: `AWS_REGION`, else `us-east-1`."
                                  nullable: true
                                  type: string
                                secretRef:
                                  description: A Secret with `AWS_ACCESS_KEY_ID` and `AWS_SECRET_ACCESS_KEY`. Without it the AWS SDK's usual chain applies.
                                  nullable: true
                                  properties:
                                    name:
                                      description: The Secret's name.
                                      type: string
                                  required:
                                  - name
                                  type: object
                                url:
                                  description: "`s3://bucket/prefix`, or a folder in a local run. Every folder in the spec is relative to it."
                                  type: string
                              required:
                              - url
                              type: object
                            suspend:
                              description: Stop the pods gracefully until this is false again. Partial batches are kept.
                              type: boolean
                          required:
                          - input
                          type: object
                          x-kubernetes-validations:
                          - rule: has(self.output) || has(self.seeds) && size(self.seeds) > 0
                            message: is missing; add output.folder, or seeds
                            fieldPath: .output
                        name:
                          description: "Unique in the Workflow: letters, digits, `-` and `_`, and not `retry`."
                          type: string
                          maxLength: 253
                          x-kubernetes-validations:
                          - rule: self.matches('^[A-Za-z0-9_-]{1,63}$')
                            message: is not a plain name; use 1 to 63 letters, digits, - and _
                          - rule: self != 'retry'
                            message: is the word that retries a part in a route; choose another name
                        next:
                          description: "The default route: the tasks that this one activates when it ends well."
                          items:
                            type: string
                          type: array
                        onFinish:
                          additionalProperties:
                            items:
                              type: string
                            type: array
                          description: Routes by outcome. `retry` in a route retries the part, and the key `failed` catches every failure.
                          type: object
                        parallelism:
                          description: "The most parts that run at once. Default: all."
                          format: int64
                          minimum: 0
                          nullable: true
                          type: integer
                          x-kubernetes-validations:
                          - rule: self >= 1 && self <= 4294967295
                            messageExpression: "'is %d; choose a number from 1 to 4294967295'.format([self])"
                        persist:
                          description: Folders under the working folder, such as `.scrapy`. A job starts with what the last run that succeeded left in them. A local run leaves them alone.
                          items:
                            type: string
                          type: array
                        pod:
                          description: A partial pod template, merged over the Workflow's.
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        requires:
                          description: Alternative sets of semaphore amounts. The task takes the first set that is free, and each of its N parts holds 1/N.
                          items:
                            additionalProperties:
                              format: int64
                              minimum: 0
                              type: integer
                            type: object
                          type: array
                        resources:
                          description: Replaces the Workflow's `resources`.
                          nullable: true
                          properties:
                            claims:
                              description: "Claims lists the names of resources, defined in spec.resourceClaims, that are used by this container.\n\nThis is an alpha field and requires enabling the DynamicResourceAllocation feature gate.\n\nThis field is immutable. It can only be set for containers."
                              items:
                                description: ResourceClaim references one entry in PodSpec.ResourceClaims.
                                properties:
                                  name:
                                    description: Name must match the name of one entry in pod.spec.resourceClaims of the Pod where this field is used. It makes that resource available inside a container.
                                    type: string
                                  request:
                                    description: Request is the name chosen for a request in the referenced claim. If empty, everything from the claim is made available, otherwise only the result of this request.
                                    type: string
                                required:
                                - name
                                type: object
                              type: array
                            limits:
                              additionalProperties:
                                x-kubernetes-preserve-unknown-fields: true
                              description: "Limits describes the maximum amount of compute resources allowed. More info: https://kubernetes.io/docs/concepts/configuration/manage-resources-containers/"
                              type: object
                            requests:
                              additionalProperties:
                                x-kubernetes-preserve-unknown-fields: true
                              description: "Requests describes the minimum amount of compute resources required. If Requests is omitted for a container, it defaults to Limits if that is explicitly specified, otherwise to an implementation-defined value. Requests cannot exceed Limits. More info: https://kubernetes.io/docs/concepts/configuration/manage-resources-containers/"
                              type: object
                          type: object
                        retries:
                          description: "How often each part may be retried. Default: 1."
                          format: int64
                          minimum: 0
                          nullable: true
                          type: integer
                          x-kubernetes-validations:
                          - rule: self >= 0 && self <= 1000
                            messageExpression: "'is %d; choose a number from 0 to 1000'.format([self])"
                        retryArgs:
                          description: Arguments appended on a retry in place of `initArgs`, when there are any.
                          items:
                            type: string
                          type: array
                        retryBackoff:
                          description: "The wait before a part's first retry. It doubles with each retry. Default: 0s."
                          type: string
                        spider:
                          description: A Scrapy spider of the project in the image.
                          nullable: true
                          properties:
                            args:
                              description: Spider arguments (`-a`). Values are templates.
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                            argsFromInput:
                              description: "With `input.perPart: 1`: the item's fields are spider arguments, which `args` overrides."
                              type: boolean
                            canonicalName:
                              description: "The name that related spiders share. Default: the spider's `canonical_name` attribute, else its name."
                              nullable: true
                              type: string
                            each:
                              description: One job for each map of arguments, from a list or a template that renders one. Equal maps run once.
                              x-kubernetes-preserve-unknown-fields: true
                            name:
                              description: The spider's name, as `scrapy crawl` takes it.
                              type: string
                            redis:
                              description: Turns on scrapy-redis's scheduler and dupefilter, with keys of this run's own.
                              nullable: true
                              properties:
                                idleBackoff:
                                  description: How often an idle replica looks for work.
                                  nullable: true
                                  properties:
                                    factor:
                                      description: "Each wait is this many times the last. Default: 2."
                                      format: double
                                      type: number
                                    max:
                                      description: "The longest wait. It is cut to a quarter of `idleTimeout`. Default: 1s."
                                      type: string
                                    min:
                                      description: "The first wait. Default: 100ms."
                                      type: string
                                  type: object
                                idleTimeout:
                                  description: "The task ends when every replica has been idle for this long. Default: 30s."
                                  nullable: true
                                  type: string
                                maxConnections:
                                  description: "The most connections that one pod opens. Default: 16."
                                  format: int64
                                  minimum: 0
                                  nullable: true
                                  type: integer
                                protocol:
                                  description: "The RESP version, 2 or 3. Default: 2."
                                  format: int64
                                  maximum: 255
                                  minimum: 0
                                  nullable: true
                                  type: integer
                                  x-kubernetes-validations:
                                  - rule: self == 2 || self == 3
                                    message: is no RESP version; write 2 or 3
                                startUrls:
                                  description: URLs that are pushed to the spider's queue once a run.
                                  items:
                                    type: string
                                  type: array
                                timeout:
                                  description: "How long to wait for a connection or a reply. Default: 30s."
                                  nullable: true
                                  type: string
                                url:
                                  description: "The server: `redis://host:6379/0`, or `rediss://` for TLS. Default: the variable `REDIS_URL`."
                                  nullable: true
                                  type: string
                                urlSecretRef:
                                  description: A Secret that holds the URL, for one with a password. A local run reads `REDIS_URL` instead.
                                  nullable: true
                                  properties:
                                    key:
                                      description: The key in the Secret's data.
                                      type: string
                                    name:
                                      description: The Secret's name.
                                      type: string
                                  required:
                                  - key
                                  - name
                                  type: object
                              type: object
                              x-kubernetes-validations:
                              - rule: "!has(self.url) || !has(self.urlSecretRef)"
                                message: urlSecretRef is set too; keep one of them
                                fieldPath: .url
                            replicas:
                              description: "With `redis`: how many pods share the queue. Default: 1."
                              format: int64
                              minimum: 0
                              nullable: true
                              type: integer
                              x-kubernetes-validations:
                              - rule: self >= 1 && self <= 1024
                                messageExpression: "'is %d; choose a number from 1 to 1024'.format([self])"
                            settings:
                              description: Scrapy settings (`-s`). Values are templates.
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                            startUrl:
                              description: "With `input`: a JMESPath expression that gives each item's URL. These are the start requests, each with its item in `meta[\"input\"]`."
                              nullable: true
                              type: string
                          required:
                          - name
                          type: object
                          x-kubernetes-validations:
                          - rule: has(self.redis) || !has(self.replicas) || self.replicas <= 1
                            message: each replica would crawl everything; add redis for a shared queue, or use each
                            fieldPath: .replicas
                        stallTimeout:
                          description: Stop a job that makes no progress for this long, with the outcome `cancelled (stalled)`.
                          nullable: true
                          type: string
                        tags:
                          description: Tags of this task's job records, beside the Workflow's.
                          items:
                            type: string
                          type: array
                        timeout:
                          description: The time allowed for each attempt, pending time included.
                          nullable: true
                          type: string
                        tolerateFailedParts:
                          description: "How many parts may fail for good before the task has failed. Default: 0."
                          format: int64
                          minimum: 0
                          type: integer
                        uses:
                          additionalProperties:
                            format: int64
                            minimum: 0
                            type: integer
                          description: How much of each of the Workflow's `pools` each running part holds.
                          type: object
                        waitFor:
                          description: Tasks that must be over, or unable to run, before this one starts. It activates nothing.
                          items:
                            type: string
                          type: array
                        waitTime:
                          description: "A delay from the moment the task is activated. Default: 0s."
                          type: string
                        workingDir:
                          description: "The folder in which the spider or the command runs, for a project in a subfolder. Default: the image's, or where `sluice run` was started."
                          nullable: true
                          type: string
                      required:
                      - name
                      type: object
                      x-kubernetes-validations:
                      - rule: has(self.command) || has(self.spider) || has(self.issuer)
                        message: has nothing to run; set one of command, spider and issuer
                      - rule: "!has(self.command) || !has(self.spider)"
                        message: has command and spider; keep one of them
                      - rule: "!has(self.command) || !has(self.issuer)"
                        message: has command and issuer; keep one of them
                      - rule: "!has(self.spider) || !has(self.issuer)"
                        message: has spider and issuer; keep one of them
                      - rule: "!has(self.issuer) || !has(self.initArgs) || size(self.initArgs) == 0"
                        message: an issuer takes no arguments; drop this
                        fieldPath: .initArgs
                      - rule: "!has(self.issuer) || !has(self.retryArgs) || size(self.retryArgs) == 0"
                        message: an issuer takes no arguments; drop this
                        fieldPath: .retryArgs
                    type: array
                    maxItems: 2000
                    x-kubernetes-validations:
                    - rule: size(self) > 0
                      message: is empty; add a task
                  timeout:
                    description: The time allowed for the whole run.
                    nullable: true
                    type: string
                  ttlSecondsAfterFinished:
                    description: "The operator deletes the Workflow this many seconds after it has ended. A GitOps tool would then run it again. Default: keep it."
                    format: int64
                    minimum: 0
                    nullable: true
                    type: integer
                required:
                - tasks
                type: object
            required:
            - schedule
            - workflowSpec
            type: object
          status:
            description: The schedule's recent past.
            nullable: true
            properties:
              active:
                description: The names of the Workflows that have not ended.
                items:
                  type: string
                type: array
              conditions:
                description: "`Ready`, `Reconciling` and `Stalled`."
                items:
                  description: Condition contains details for one aspect of the current state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: lastTransitionTime is the last time the condition transitioned from one status to another. This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: message is a human readable message indicating details about the transition. This may be an empty string.
                      type: string
                    observedGeneration:
                      description: observedGeneration represents the .metadata.generation that the condition was set based upon. For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date with respect to the current state of the instance.
                      format: int64
                      type: integer
                    reason:
                      description: reason contains a programmatic identifier indicating the reason for the condition's last transition. Producers of specific condition types may define expected values and meanings for this field, and whether the values are considered a guaranteed API. The value should be a CamelCase string. This field may not be empty.
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
              lastMissedTime:
                description: The last of those ticks.
                format: date-time
                nullable: true
                type: string
              lastScheduleTime:
                description: The last tick that was given a Workflow.
                format: date-time
                nullable: true
                type: string
              lastSuccess:
                description: Of its runs that have succeeded, those submitted by hand too, the one with the latest `run.time`.
                nullable: true
                properties:
                  flowId:
                    description: Its flow id.
                    type: string
                  id:
                    description: Its `runId`.
                    type: string
                  time:
                    description: Its `run.time`.
                    format: date-time
                    type: string
                type: object
              lastSuccessfulTime:
                description: The tick of the last Workflow that succeeded.
                format: date-time
                nullable: true
                type: string
              missedTicks:
                description: How many ticks got no run, in all. A suspended schedule misses none.
                format: int64
                minimum: 0
                type: integer
              nextScheduleTime:
                description: The next tick, unless the schedule is suspended.
                format: date-time
                nullable: true
                type: string
              notifications:
                description: The latest events for `notify`, and whether each was sent.
                nullable: true
                properties:
                  events:
                    description: Those that are still being sent, and the last few others. Oldest first.
                    items:
                      properties:
                        deliveries:
                          description: One for each receiver that wants it.
                          items:
                            properties:
                              message:
                                description: Why it failed, or what it waits for.
                                nullable: true
                                type: string
                              receiver:
                                description: The receiver's index in `notify`.
                                format: int64
                                minimum: 0
                                type: integer
                              state:
                                description: "`Pending`, `Sent` or `Failed`."
                                enum:
                                - Pending
                                - Sent
                                - Failed
                                type: string
                            required:
                            - receiver
                            - state
                            type: object
                          type: array
                        event:
                          description: "`failed`, `stalled`, `warning`, `recovered` or `succeeded`."
                          enum:
                          - failed
                          - stalled
                          - warning
                          - recovered
                          - succeeded
                          type: string
                        flowId:
                          description: The flow id of its run.
                          nullable: true
                          type: string
                        id:
                          description: The same however often it is sent.
                          type: string
                        tasks:
                          description: The tasks that failed or warned, until it has been sent.
                          items:
                            description: A task that failed or warned.
                            properties:
                              message:
                                description: Why it failed, or its warnings.
                                type: string
                              name:
                                description: The task's name.
                                type: string
                              outcome:
                                description: Its outcome.
                                type: string
                            type: object
                          type: array
                        text:
                          description: The event in a line.
                          type: string
                        time:
                          description: When it happened.
                          format: date-time
                          type: string
                      required:
                      - event
                      - id
                      - text
                      - time
                      type: object
                    type: array
                  lastEnding:
                    description: The last end of a run whose events have been noted.
                    nullable: true
                    properties:
                      failing:
                        description: No run has succeeded since one failed.
                        type: boolean
                      time:
                        description: When the run ended.
                        format: date-time
                        type: string
                    required:
                    - failing
                    - time
                    type: object
                  stalled:
                    description: A stall has been told of, and its end has not.
                    type: boolean
                type: object
              observedGeneration:
                description: The generation of the spec that this status describes.
                format: int64
                type: integer
                default: -1
              recent:
                description: Figures of the last runs, for the metrics. They outlive the runs.
                properties:
                  lastEnd:
                    description: When a run last ended. Every run that ended until then is counted here.
                    format: date-time
                    nullable: true
                    type: string
                  lastFailure:
                    description: When a run last failed.
                    format: date-time
                    nullable: true
                    type: string
                  lastSuccess:
                    description: When a run last ended well.
                    format: date-time
                    nullable: true
                    type: string
                  seconds:
                    description: How long the last runs that succeeded took, the latest last.
                    items:
                      format: int64
                      minimum: 0
                      type: integer
                    type: array
                  tasks:
                    description: Up to 100 tasks of the last run, those that failed first.
                    items:
                      description: Figures of one task.
                      properties:
                        handled:
                          description: "Of an issuer task's last run: the items that it read and created."
                          format: int64
                          minimum: 0
                          nullable: true
                          type: integer
                        items:
                          description: The items that it stored, or as an issuer task read, in its last successes, the latest last.
                          items:
                            format: int64
                            minimum: 0
                            type: integer
                          type: array
                        lastFailure:
                          description: When it last failed a run.
                          format: date-time
                          nullable: true
                          type: string
                        name:
                          description: The task's name.
                          type: string
                        rejected:
                          description: Those of them that it set aside.
                          format: int64
                          minimum: 0
                          nullable: true
                          type: integer
                      type: object
                    type: array
                type: object
              storage:
                description: The operator's default storage, where the spec has none. The command line finds the runs' history by it.
                nullable: true
                properties:
                  endpoint:
                    description: The address of an S3-compatible store, such as `http://minio:9000`. Leave it out for AWS.
                    nullable: true
                    type: string
                  region:
                    description: "The bucket's region. Default: `AWS_REGION`, else `us-east-1`."
                    nullable: true
                    type: string
                  secretRef:
                    description: A Secret with `AWS_ACCESS_KEY_ID` and `AWS_SECRET_ACCESS_KEY`. Without it the AWS SDK's usual chain applies.
                    nullable: true
                    properties:
                      name:
                        description: The Secret's name.
                        type: string
                    required:
                    - name
                    type: object
                  url:
                    description: "`s3://bucket/prefix`, or a folder in a local run. Every folder in the spec is relative to it."
                    type: string
                required:
                - url
                type: object
              waitingTick:
                description: A tick that has come and may still get a run, as when `Forbid` holds it back.
                format: date-time
                nullable: true
                type: string
            type: object
            default:
              observedGeneration: -1
        required:
        - spec
        title: CronWorkflow
        type: object
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Schedule
      type: string
      jsonPath: .spec.schedule
    - name: Time zone
      type: string
      jsonPath: .spec.timeZone
      priority: 1
    - name: Ready
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].status
    - name: Last schedule
      type: date
      jsonPath: .status.lastScheduleTime
    - name: Missed
      type: integer
      jsonPath: .status.missedTicks
      priority: 1
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    - name: Message
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].message
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: issuers.sluice.dev
  annotations:
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Delete=false
spec:
  group: sluice.dev
  names:
    categories:
    - sluice
    kind: Issuer
    plural: issuers
    shortNames:
    - sis
    singular: issuer
  scope: Namespaced
  versions:
  - name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Reads finished jobs, batch files or a Redis list, and writes each item exactly once to batches.
        properties:
          spec:
            description: Reads finished jobs, batch files or a Redis list, and writes each item exactly once to batches.
            properties:
              changes:
                description: "In an issuer task: issue what is new, changed and gone since the earlier runs."
                nullable: true
                properties:
                  emit:
                    description: "Which of `new`, `changed`, `gone` and `unchanged` are issued. Default: `[new, changed, gone]`."
                    items:
                      enum:
                      - new
                      - changed
                      - gone
                      - unchanged
                      type: string
                    type: array
                  fields:
                    description: "The names or dotted paths whose values are compared. Default: every field but the stamps."
                    items:
                      type: string
                    type: array
                  goneAfterRuns:
                    description: "An id is gone after this many complete runs without it. Default: 2."
                    format: int64
                    minimum: 0
                    type: integer
                  ignore:
                    description: Names or dotted paths that are never compared.
                    items:
                      type: string
                    type: array
                  maxGone:
                    description: "The largest share of the known ids that may go in one run. More is `check_failed`. Default: 50%."
                    type: string
                type: object
              closeOnNoInputs:
                description: Flush and end when the input is drained. Always true for an issuer task.
                type: boolean
              dedupe:
                description: Which ids count as duplicates.
                properties:
                  alsoLoad:
                    description: Folders of earlier output whose ids count as issued at the time in each file's name.
                    items:
                      description: Batch files whose ids are duplicates.
                      properties:
                        csv:
                          description: How the CSV files are written.
                          nullable: true
                          properties:
                            delimiter:
                              description: "One character. Default: a comma, a semicolon, a tab or `|`, as the first rows show."
                              nullable: true
                              type: string
                            encoding:
                              description: "Of files with no byte-order mark, such as `windows-1252` or `shift_jis`. Default: `utf-8`."
                              nullable: true
                              type: string
                            skipRows:
                              description: "Lines above the header, blank ones included. Default: 0."
                              format: int64
                              minimum: 0
                              nullable: true
                              type: integer
                          type: object
                        folder:
                          description: The folder, relative to its storage.
                          type: string
                        format:
                          description: "`json`, `csv` or `parquet`. Default: by content, else `csv` for `.csv` and `.tsv`."
                          enum:
                          - json
                          - csv
                          - parquet
                          type: string
                        idFields:
                          description: "Fields that hold the id; the first that an item has is used. Default: `[id]`."
                          items:
                            type: string
                          type: array
                        nameRegex:
                          description: Read only files whose base name this regular expression finds a match in.
                          nullable: true
                          type: string
                        prefix:
                          description: Read only names that start with this.
                          type: string
                        storage:
                          description: "Another bucket or account, such as the one that is delivered to. Default: the issuer's `storage`."
                          nullable: true
                          properties:
                            endpoint:
                              description: The address of an S3-compatible store, such as `http://minio:9000`. Leave it out for AWS.
                              nullable: true
                              type: string
                            region:
                              description: "The bucket's region. Default: `AWS_REGION`, else `us-east-1`."
                              nullable: true
                              type: string
                            secretRef:
                              description: A Secret with `AWS_ACCESS_KEY_ID` and `AWS_SECRET_ACCESS_KEY`. Without it the AWS SDK's usual chain applies.
                              nullable: true
                              properties:
                                name:
                                  description: The Secret's name.
                                  type: string
                              required:
                              - name
                              type: object
                            url:
                              description: "`s3://bucket/prefix`, or a folder in a local run. Every folder in the spec is relative to it."
                              type: string
                          required:
                          - url
                          type: object
                      required:
                      - folder
                      type: object
                    type: array
                  enabled:
                    description: "With false every item is kept. Default: true."
                    type: boolean
                  loadDeliveredIdsDays:
                    description: An id is a duplicate for this many days from when it was issued, rounded up to a whole UTC day, across restarts. Without it memory is bounded and a restart may forget. Also read from `LOAD_DELIVERED_IDS_DAYS` in `env`.
                    format: int64
                    minimum: 0
                    nullable: true
                    type: integer
                    x-kubernetes-validations:
                    - rule: self >= 1 && self <= 3650
                      messageExpression: "'is %d; choose a number from 1 to 3650'.format([self])"
                type: object
              env:
                description: Environment variables of each pod, as on a container.
                items:
                  description: EnvVar represents an environment variable present in a Container.
                  properties:
                    name:
                      description: Name of the environment variable. Must be a C_IDENTIFIER.
                      type: string
                    value:
                      description: "Variable references $(VAR_NAME) are expanded using the previously defined environment variables in the container and any service environment variables. If a variable cannot be resolved, the reference in the input string will be unchanged. Double $$ are reduced to a single $, which allows for escaping the $(VAR_NAME) syntax: i.e. \"$$(VAR_NAME)\" will produce the string literal \"$(VAR_NAME)\". Escaped references will never be expanded, regardless of whether the variable exists or not. Defaults to \"\"."
                      type: string
                    valueFrom:
                      description: Source for the environment variable's value. Cannot be used if value is not empty.
                      properties:
                        configMapKeyRef:
                          description: Selects a key of a ConfigMap.
                          properties:
                            key:
                              description: The key to select.
                              type: string
                            name:
                              description: "Name of the referent. This field is effectively required, but due to backwards compatibility is allowed to be empty. Instances of this type with an empty value here are almost certainly wrong. More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names"
                              type: string
                            optional:
                              description: Specify whether the ConfigMap or its key must be defined
                              type: boolean
                          required:
                          - key
                          - name
                          type: object
                        fieldRef:
                          description: "Selects a field of the pod: supports metadata.name, metadata.namespace, `metadata.labels['<KEY>']`, `metadata.annotations['<KEY>']`, spec.nodeName, spec.serviceAccountName, status.hostIP, status.podIP, status.podIPs."
                          properties:
                            apiVersion:
                              description: Version of the schema the FieldPath is written in terms of, defaults to "v1".
                              type: string
                            fieldPath:
                              description: Path of the field to select in the specified API version.
                              type: string
                          required:
                          - fieldPath
                          type: object
                        resourceFieldRef:
                          description: "Selects a resource of the container: only resources limits and requests (limits.cpu, limits.memory, limits.ephemeral-storage, requests.cpu, requests.memory and requests.ephemeral-storage) are currently supported."
                          properties:
                            containerName:
                              description: "Container name: required for volumes, optional for env vars"
                              type: string
                            divisor:
                              description: Specifies the output format of the exposed resources, defaults to "1"
                              nullable: true
                              x-kubernetes-int-or-string: true
                            resource:
                              description: "Required: resource to select"
                              type: string
                          required:
                          - resource
                          type: object
                        secretKeyRef:
                          description: Selects a key of a secret in the pod's namespace
                          properties:
                            key:
                              description: The key of the secret to select from.  Must be a valid secret key.
                              type: string
                            name:
                              description: "Name of the referent. This field is effectively required, but due to backwards compatibility is allowed to be empty. Instances of this type with an empty value here are almost certainly wrong. More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names"
                              type: string
                            optional:
                              description: Specify whether the Secret or its key must be defined
                              type: boolean
                          required:
                          - key
                          - name
                          type: object
                      type: object
                  required:
                  - name
                  type: object
                type: array
              explodeInputItems:
                description: A JMESPath expression. Each element of its result is an item, and a record with no match gives none.
                nullable: true
                type: string
              image:
                description: "The image that holds your pipelets. Default: Sluice's own, which is enough without pipelets."
                nullable: true
                type: string
              input:
                description: What to read.
                properties:
                  files:
                    description: "Files in a folder: JSON, CSV or Parquet; plain, gzip or zstd."
                    nullable: true
                    properties:
                      csv:
                        description: How the CSV files are written.
                        nullable: true
                        properties:
                          delimiter:
                            description: "One character. Default: a comma, a semicolon, a tab or `|`, as the first rows show."
                            nullable: true
                            type: string
                          encoding:
                            description: "Of files with no byte-order mark, such as `windows-1252` or `shift_jis`. Default: `utf-8`."
                            nullable: true
                            type: string
                          skipRows:
                            description: "Lines above the header, blank ones included. Default: 0."
                            format: int64
                            minimum: 0
                            nullable: true
                            type: integer
                        type: object
                      folder:
                        description: The folder, relative to `storage.url`.
                        nullable: true
                        type: string
                      format:
                        description: "`json`, `csv` or `parquet`. With it, a run that could read nothing fails, and its files stay. Default: by content, else `csv` for `.csv` and `.tsv`."
                        enum:
                        - json
                        - csv
                        - parquet
                        type: string
                      issuer:
                        description: "In place of `folder`: the Issuer, or the issuer task of the same Workflow, whose output is read, with a pod for each of its slots."
                        nullable: true
                        type: string
                      keep:
                        description: Leave consumed inputs in place and remember them.
                        type: boolean
                      processedFolder:
                        description: Move consumed inputs to this folder. By default they are deleted.
                        nullable: true
                        type: string
                      slot:
                        description: Read only names that start with this slot and `_`.
                        nullable: true
                        x-kubernetes-int-or-string: true
                      slots:
                        description: "N: one pod for each of the name prefixes `0_` to `N-1_`."
                        format: int64
                        minimum: 0
                        nullable: true
                        type: integer
                        x-kubernetes-validations:
                        - rule: self >= 1 && self <= 1024
                          messageExpression: "'is %d; choose a number from 1 to 1024'.format([self])"
                    type: object
                    x-kubernetes-validations:
                    - rule: has(self.folder) || has(self.issuer)
                      message: is empty; set one of folder, issuer
                    - rule: "!has(self.folder) || !has(self.issuer)"
                      message: has folder and issuer; keep one of them
                    - rule: "!has(self.slots) || !has(self.slot)"
                      message: slots is set too; keep one of them
                      fieldPath: .slot
                    - rule: "!has(self.keep) || !self.keep || !has(self.processedFolder)"
                      message: processedFolder is set too; either leave inputs in place or move them
                      fieldPath: .keep
                  idleBackoff:
                    description: How long to wait before looking again when there is no input.
                    properties:
                      factor:
                        description: "Each wait is this many times the last. Default: 2."
                        format: double
                        type: number
                      max:
                        description: "The longest wait. Default: 30s."
                        type: string
                      min:
                        description: "The first wait. Default: 1s."
                        type: string
                    type: object
                  jobs:
                    description: The items of finished jobs. Each issuer consumes each job once, on its own account.
                    nullable: true
                    properties:
                      includeRunning:
                        description: Read a job's batches as they are stored, as a frontier loop needs.
                        type: boolean
                      scopeToFlowId:
                        description: Read only the jobs of this run. With no flow id it reads every job, and warns.
                        type: boolean
                      setItemSource:
                        description: "Stamp the spider's canonical name on each item as `source`. Default: true."
                        nullable: true
                        type: boolean
                      since:
                        description: Ignore jobs that ended before this time, such as `2026-01-31T00:00:00Z`.
                        format: date-time
                        nullable: true
                        type: string
                      skipFailed:
                        description: Leave out attempts that did not succeed. With `includeRunning`, a job is then read only once it has ended.
                        type: boolean
                      skipRetried:
                        description: Leave out attempts that were retried. By default every stored item is read.
                        type: boolean
                      target:
                        description: "Which jobs: `spider:NAME`, `canonical:NAME`, or `class:NAME` for any base class."
                        type: string
                    required:
                    - target
                    type: object
                    x-kubernetes-validations:
                    - rule: "!(has(self.skipRetried) && self.skipRetried && has(self.includeRunning) && self.includeRunning)"
                      message: a running job may yet be retried; drop this or includeRunning
                      fieldPath: .skipRetried
                  maxInputsPerLoop:
                    description: "The most inputs that are taken before looking for new ones. Sources take turns, and the first turn rotates. Default: 1000."
                    format: int64
                    minimum: 0
                    nullable: true
                    type: integer
                  redis:
                    description: A Redis list of JSON items.
                    nullable: true
                    properties:
                      key:
                        description: The list's key, such as `books:items`.
                        type: string
                      maxConnections:
                        description: "The most connections that one pod opens. Default: 16."
                        format: int64
                        minimum: 0
                        nullable: true
                        type: integer
                      protocol:
                        description: "The RESP version, 2 or 3. Default: 2."
                        format: int64
                        maximum: 255
                        minimum: 0
                        nullable: true
                        type: integer
                        x-kubernetes-validations:
                        - rule: self == 2 || self == 3
                          message: is no RESP version; write 2 or 3
                      replicas:
                        description: "How many pods share the list. Each dedupes on its own. Default: 1."
                        format: int64
                        minimum: 0
                        nullable: true
                        type: integer
                        x-kubernetes-validations:
                        - rule: self >= 1 && self <= 1024
                          messageExpression: "'is %d; choose a number from 1 to 1024'.format([self])"
                      timeout:
                        description: "How long to wait for a connection or a reply. Default: 30s."
                        nullable: true
                        type: string
                      url:
                        description: "The server: `redis://host:6379/0`, or `rediss://` for TLS. Default: the variable `REDIS_URL`."
                        nullable: true
                        type: string
                      urlSecretRef:
                        description: A Secret that holds the URL, for one with a password. A local run reads `REDIS_URL` instead.
                        nullable: true
                        properties:
                          key:
                            description: The key in the Secret's data.
                            type: string
                          name:
                            description: The Secret's name.
                            type: string
                        required:
                        - key
                        - name
                        type: object
                    type: object
                    x-kubernetes-validations:
                    - rule: has(self.key)
                      message: is missing; name the list, such as books:items
                      fieldPath: .key
                    - rule: "!has(self.url) || !has(self.urlSecretRef)"
                      message: urlSecretRef is set too; keep one of them
                      fieldPath: .url
                  source:
                    description: "The source of items that have none. Default: the issuer's name."
                    nullable: true
                    type: string
                type: object
                x-kubernetes-validations:
                - rule: has(self.files) || has(self.jobs) || has(self.redis)
                  message: is empty; set one of files, jobs, redis
                - rule: "!has(self.files) || !has(self.jobs)"
                  message: has files and jobs; keep one of them
                - rule: "!has(self.files) || !has(self.redis)"
                  message: has files and redis; keep one of them
                - rule: "!has(self.jobs) || !has(self.redis)"
                  message: has jobs and redis; keep one of them
              itemId:
                description: "A JMESPath expression for an item's id. Default: `id`."
                nullable: true
                type: string
              maxMemory:
                description: "Memory for open batches and merges. Beyond it they spill to disk. Default: 256Mi."
                nullable: true
                x-kubernetes-int-or-string: true
              notify:
                description: Whom to tell when the Issuer stalls or recovers. An issuer task has its Workflow's.
                items:
                  description: A URL that gets a POST for each event.
                  properties:
                    body:
                      description: "JSON whose strings are templates over the default body's fields, such as `{content: \"{{ text }}\"}`."
                      x-kubernetes-preserve-unknown-fields: true
                    events:
                      description: "Any of `failed`, `stalled`, `warning`, `recovered` and `succeeded`. Default: all but `succeeded`."
                      items:
                        enum:
                        - failed
                        - stalled
                        - warning
                        - recovered
                        - succeeded
                        type: string
                      nullable: true
                      type: array
                    headers:
                      description: Headers of the request, written as `env` on a container.
                      items:
                        description: EnvVar represents an environment variable present in a Container.
                        properties:
                          name:
                            description: Name of the environment variable. Must be a C_IDENTIFIER.
                            type: string
                          value:
                            description: "Variable references $(VAR_NAME) are expanded using the previously defined environment variables in the container and any service environment variables. If a variable cannot be resolved, the reference in the input string will be unchanged. Double $$ are reduced to a single $, which allows for escaping the $(VAR_NAME) syntax: i.e. \"$$(VAR_NAME)\" will produce the string literal \"$(VAR_NAME)\". Escaped references will never be expanded, regardless of whether the variable exists or not. Defaults to \"\"."
                            type: string
                          valueFrom:
                            description: Source for the environment variable's value. Cannot be used if value is not empty.
                            properties:
                              configMapKeyRef:
                                description: Selects a key of a ConfigMap.
                                properties:
                                  key:
                                    description: The key to select.
                                    type: string
                                  name:
                                    description: "Name of the referent. This field is effectively required, but due to backwards compatibility is allowed to be empty. Instances of this type with an empty value here are almost certainly wrong. More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names"
                                    type: string
                                  optional:
                                    description: Specify whether the ConfigMap or its key must be defined
                                    type: boolean
                                required:
                                - key
                                - name
                                type: object
                              fieldRef:
                                description: "Selects a field of the pod: supports metadata.name, metadata.namespace, `metadata.labels['<KEY>']`, `metadata.annotations['<KEY>']`, spec.nodeName, spec.serviceAccountName, status.hostIP, status.podIP, status.podIPs."
                                properties:
                                  apiVersion:
                                    description: Version of the schema the FieldPath is written in terms of, defaults to "v1".
                                    type: string
                                  fieldPath:
                                    description: Path of the field to select in the specified API version.
                                    type: string
                                required:
                                - fieldPath
                                type: object
                              resourceFieldRef:
                                description: "Selects a resource of the container: only resources limits and requests (limits.cpu, limits.memory, limits.ephemeral-storage, requests.cpu, requests.memory and requests.ephemeral-storage) are currently supported."
                                properties:
                                  containerName:
                                    description: "Container name: required for volumes, optional for env vars"
                                    type: string
                                  divisor:
                                    description: Specifies the output format of the exposed resources, defaults to "1"
                                    nullable: true
                                    x-kubernetes-int-or-string: true
                                  resource:
                                    description: "Required: resource to select"
                                    type: string
                                required:
                                - resource
                                type: object
                              secretKeyRef:
                                description: Selects a key of a secret in the pod's namespace
                                properties:
                                  key:
                                    description: The key of the secret to select from.  Must be a valid secret key.
                                    type: string
                                  name:
                                    description: "Name of the referent. This field is effectively required, but due to backwards compatibility is allowed to be empty. Instances of this type with an empty value here are almost certainly wrong. More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names"
                                    type: string
                                  optional:
                                    description: Specify whether the Secret or its key must be defined
                                    type: boolean
                                required:
                                - key
                                - name
                                type: object
                            type: object
                        required:
                        - name
                        type: object
                      type: array
                    url:
                      description: The URL, where it is no secret.
                      nullable: true
                      type: string
                    urlSecretRef:
                      description: The Secret that holds the URL. A local run reads `NOTIFY_URL_NAME_KEY`.
                      nullable: true
                      properties:
                        key:
                          description: The key in the Secret's data.
                          type: string
                        name:
                          description: The Secret's name.
                          type: string
                      required:
                      - key
                      - name
                      type: object
                  type: object
                type: array
              output:
                description: Where and how batches are written. It may be left out where there are `seeds`.
                nullable: true
                properties:
                  columns:
                    description: "For CSV and Parquet: the fields to write, in order. Each is a name or a dotted path."
                    items:
                      type: string
                    nullable: true
                    type: array
                  csv:
                    description: "For CSV: the delimiter and the byte-order mark."
                    nullable: true
                    properties:
                      bom:
                        description: Start each file with a byte-order mark, without which Excel misreads accents.
                        type: boolean
                      delimiter:
                        description: "One character, such as `;` or a tab. Default: a comma."
                        nullable: true
                        type: string
                    type: object
                  fileName:
                    description: "A template for a batch's name, over `slot`, `source`, `time`, `input_slot`, `flow_id`, a task's `run` and `job` (`key`, `spider`, `args`). It may hold `/`. Default: `[SLOT_][SOURCE_]TIME[_INPUTSLOT].FORMAT`."
                    nullable: true
                    type: string
                  fileSize:
                    description: "Items in a batch, unless a flush cuts it short. Default: 10000."
                    format: int64
                    minimum: 0
                    type: integer
                    x-kubernetes-validations:
                    - rule: self >= 1 && self <= 4294967295
                      messageExpression: "'is %d; choose a number from 1 to 4294967295'.format([self])"
                  flushOnEachInput:
                    description: Flush the partial batches at the end of each input.
                    type: boolean
                  flushWhenSourceStopped:
                    description: "Flush a source's partial batch once it has had no running job and no input for this long. Default: 1m."
                    type: string
                  folder:
                    description: The folder, relative to the output's storage. Required.
                    type: string
                  format:
                    description: "`jl.gz`, `jl`, `jl.zst`, `json`, `csv`, `csv.gz` or `parquet`. Default: `jl.gz`."
                    enum:
                    - jl.gz
                    - jl
                    - jl.zst
                    - json
                    - csv
                    - csv.gz
                    - parquet
                    type: string
                  headers:
                    additionalProperties:
                      type: string
                    description: "By column: its name in the file. Default: the column itself."
                    type: object
                  manifest:
                    description: A template for the path, relative to `folder`, of a file that lists the run's batches and appears after them.
                    nullable: true
                    type: string
                  maxWait:
                    description: Flush any partial batch at this age.
                    nullable: true
                    type: string
                  parallelOutputs:
                    description: "How many slots the items are spread over, by the MD5 of `routeBy`. Default: 1."
                    format: int64
                    minimum: 0
                    type: integer
                    x-kubernetes-validations:
                    - rule: self >= 1 && self <= 1024
                      messageExpression: "'is %d; choose a number from 1 to 1024'.format([self])"
                  publish:
                    description: "`asReady`, or in an issuer task `atEnd`: nothing takes effect until every part has drained and the checks have passed. Default: `asReady`, unless `checks`, `changes`, `manifest` or `writeEmpty` is set."
                    enum:
                    - asReady
                    - atEnd
                    type: string
                  routeBy:
                    description: "A JMESPath expression for the value that picks an item's slot. Default: `id`, the value of `itemId`."
                    type: string
                  separateBySource:
                    description: "Keep each source in batches of its own. Default: true."
                    type: boolean
                  slot:
                    description: One fixed slot for every item.
                    nullable: true
                    x-kubernetes-int-or-string: true
                  stamp:
                    description: "The fields that the issuer writes into each item; `[]` for a customer's file. Default: `[id, input_source, source]`."
                    items:
                      enum:
                      - id
                      - input_source
                      - source
                      type: string
                    type: array
                  storage:
                    description: "Deliver to another bucket or account. Default: the issuer's `storage`."
                    nullable: true
                    properties:
                      endpoint:
                        description: The address of an S3-compatible store, such as `http://minio:9000`. Leave it out for AWS.
                        nullable: true
                        type: string
                        x-kubernetes-validations:
                        - rule: self.startsWith('http://') || self.startsWith('https://')
                          messageExpression: "'\"%s\" has no scheme; start it with https:// or http://'.format([self])"
                      region:
                        description: "The bucket's region. Default: `AWS_REGION`, else `us-east-1`."
                        nullable: true
                        type: string
                      secretRef:
                        description: A Secret with `AWS_ACCESS_KEY_ID` and `AWS_SECRET_ACCESS_KEY`. Without it the AWS SDK's usual chain applies.
                        nullable: true
                        properties:
                          name:
                            description: The Secret's name.
                            type: string
                        required:
                        - name
                        type: object
                      url:
                        description: "`s3://bucket/prefix`, or a folder in a local run. Every folder in the spec is relative to it."
                        type: string
                    required:
                    - url
                    type: object
                  types:
                    additionalProperties:
                      type: string
                    description: "For Parquet, by column: `string`, `bool`, `int64`, `double`, `decimal(P,S)`, `date`, `timestamp`, `json` or `list<T>`. An item that does not fit is set aside. Default: `string`."
                    type: object
                  whenInDoubt:
                    description: "What to do when nothing proves whether a batch appeared: `stall` until `sluice publish` says, `resend` it under the same name, which may double it, or `skip` it, which may lose it. Default: `stall`, or `resend` with a manifest."
                    enum:
                    - stall
                    - resend
                    - skip
                    type: string
                  writeEmpty:
                    description: Write one empty batch for a run with no items.
                    type: boolean
                type: object
                x-kubernetes-validations:
                - rule: has(self.folder)
                  message: names no folder; write one under storage.url, such as items
                  fieldPath: .folder
                - rule: "!has(self.slot) || !has(self.parallelOutputs) || self.parallelOutputs == 1"
                  message: parallelOutputs is set too; choose one fixed slot or several
                  fieldPath: .slot
                - rule: "!(has(self.format) && self.format in ['csv', 'csv.gz', 'parquet']) || has(self.columns) && size(self.columns) > 0"
                  message: is missing; list the fields that the file has
                  fieldPath: .columns
                - rule: has(self.format) && self.format in ['csv', 'csv.gz', 'parquet'] || !has(self.columns)
                  message: only CSV and Parquet have columns; set format, or drop this
                  fieldPath: .columns
              pod:
                description: A partial pod template (`metadata` and `spec`), merged over each generated pod.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              rejects:
                description: Where bad lines, items and files are set aside.
                properties:
                  folder:
                    description: "The folder, relative to `storage.url`. Default: `rejected/NAME`."
                    nullable: true
                    type: string
                  stopAfter:
                    description: "When this many well-formed items in a row lack an id or fail in a step, the issuer stalls and the inputs stay. Default: 100."
                    format: int64
                    minimum: 0
                    type: integer
                    x-kubernetes-validations:
                    - rule: self >= 1 && self <= 4294967295
                      messageExpression: "'is %d; choose a number from 1 to 4294967295'.format([self])"
                type: object
              resources:
                description: Requests and limits of each pod, as on a container. The number of threads follows the CPU limit.
                nullable: true
                properties:
                  claims:
                    description: "Claims lists the names of resources, defined in spec.resourceClaims, that are used by this container.\n\nThis is an alpha field and requires enabling the DynamicResourceAllocation feature gate.\n\nThis field is immutable. It can only be set for containers."
                    items:
                      description: ResourceClaim references one entry in PodSpec.ResourceClaims.
                      properties:
                        name:
                          description: Name must match the name of one entry in pod.spec.resourceClaims of the Pod where this field is used. It makes that resource available inside a container.
                          type: string
                        request:
                          description: Request is the name chosen for a request in the referenced claim. If empty, everything from the claim is made available, otherwise only the result of this request.
                          type: string
                      required:
                      - name
                      type: object
                    type: array
                  limits:
                    additionalProperties:
                      x-kubernetes-preserve-unknown-fields: true
                    description: "Limits describes the maximum amount of compute resources allowed. More info: https://kubernetes.io/docs/concepts/configuration/manage-resources-containers/"
                    type: object
                  requests:
                    additionalProperties:
                      x-kubernetes-preserve-unknown-fields: true
                    description: "Requests describes the minimum amount of compute resources required. If Requests is omitted for a container, it defaults to Limits if that is explicitly specified, otherwise to an implementation-defined value. Requests cannot exceed Limits. More info: https://kubernetes.io/docs/concepts/configuration/manage-resources-containers/"
                    type: object
                type: object
              seeds:
                description: Side outputs to a crawl frontier, taken from each record before it is exploded.
                items:
                  description: URLs that are sent back to a crawl.
                  properties:
                    dedupe:
                      description: "Send a seed to a key once, remembered as ids are, so that pages which link to each other end. Default: true."
                      nullable: true
                      type: boolean
                    from:
                      description: "What `select` sees: each `record` as it was read, or each `item` after the steps. Default: record."
                      enum:
                      - record
                      - item
                      type: string
                    redis:
                      description: Where the seeds are pushed, at least once each.
                      properties:
                        key:
                          description: A template over `source`, such as `{{ source }}:start_urls`.
                          type: string
                        maxConnections:
                          description: "The most connections that one pod opens. Default: 16."
                          format: int64
                          minimum: 0
                          nullable: true
                          type: integer
                        protocol:
                          description: "The RESP version, 2 or 3. Default: 2."
                          format: int64
                          maximum: 255
                          minimum: 0
                          nullable: true
                          type: integer
                        timeout:
                          description: "How long to wait for a connection or a reply. Default: 30s."
                          nullable: true
                          type: string
                        type:
                          description: "The key's type: `list`, `set` or `zset`. Default: `list`."
                          enum:
                          - list
                          - set
                          - zset
                          type: string
                        url:
                          description: "The server: `redis://host:6379/0`, or `rediss://` for TLS. Default: the variable `REDIS_URL`."
                          nullable: true
                          type: string
                        urlSecretRef:
                          description: A Secret that holds the URL, for one with a password. A local run reads `REDIS_URL` instead.
                          nullable: true
                          properties:
                            key:
                              description: The key in the Secret's data.
                              type: string
                            name:
                              description: The Secret's name.
                              type: string
                          required:
                          - key
                          - name
                          type: object
                      type: object
                    select:
                      description: A JMESPath expression that gives URLs, or objects with `url`, `meta`, `method` and form fields.
                      type: string
                  required:
                  - redis
                  - select
                  type: object
                type: array
              stateName:
                description: "Names the stored state: consumed inputs, partial batches and ids. Default: the Issuer's name; in a Workflow, the (Cron)Workflow's and the task's."
                nullable: true
                type: string
              steps:
                description: What is done to each item, in order, before its id is taken.
                items:
                  description: Exactly one of `filter`, `set`, `remove`, `validate`, `pipelet` and `merge`.
                  properties:
                    filter:
                      description: A JMESPath expression. Items for which it is true are kept.
                      nullable: true
                      type: string
                    merge:
                      description: Accumulates one input, and issues one item for each group at its end.
                      nullable: true
                      properties:
                        by:
                          description: A JMESPath expression for the group's key. An item with none is rejected.
                          type: string
                        fields:
                          additionalProperties:
                            enum:
                            - first
                            - last
                            - sum
                            - min
                            - max
                            - count
                            - collect
                            - union
                            type: string
                          description: "How each field is merged: `first` (the default), `last`, `sum`, `min`, `max`, `count`, `collect` or `union`. Each skips missing and null values."
                          type: object
                      required:
                      - by
                      type: object
                    pipelet:
                      description: Your own code.
                      nullable: true
                      properties:
                        batchSize:
                          description: "The most items in one call of `consume_multiple`. Default: 100."
                          format: int64
                          minimum: 0
                          type: integer
                        command:
                          description: A program in any language that speaks the pipelet line protocol.
                          items:
                            type: string
                          nullable: true
                          type: array
                        config:
                          description: The pipelet's config. It is checked against `getArguments()`, whose defaults are filled in.
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        files:
                          description: "The root of `self.files`: a path in the image or an `s3://` URL. Default: the pipelet's folder."
                          nullable: true
                          type: string
                        onError:
                          description: "What becomes of an item that is out of tries: `reject` sets it aside, `stall` stops the issuer. Default: `reject`."
                          enum:
                          - reject
                          - stall
                          type: string
                        python:
                          description: A `PipeletV1` class, as `module:Class` or `path/to/file.py`.
                          nullable: true
                          type: string
                        retries:
                          description: "More tries for an item whose call raised, timed out or killed its process. Default: 2."
                          format: int64
                          minimum: 0
                          type: integer
                        secrets:
                          additionalProperties:
                            description: One value of a Secret in the same namespace.
                            properties:
                              key:
                                description: The key in the Secret's data.
                                type: string
                              name:
                                description: The Secret's name.
                                type: string
                            required:
                            - key
                            - name
                            type: object
                          description: Config values from Secrets. A local run reads the variable of the same name in capitals.
                          type: object
                        threads:
                          description: "Threads in each process, for blocking calls. Default: 1."
                          format: int64
                          minimum: 0
                          type: integer
                        timeout:
                          description: "The time allowed for one call. Default: 60s."
                          type: string
                        workers:
                          description: "Processes. Default: 1."
                          format: int64
                          minimum: 0
                          type: integer
                      type: object
                      x-kubernetes-validations:
                      - rule: has(self.python) || has(self.command)
                        message: is empty; set one of python, command
                      - rule: "!has(self.python) || !has(self.command)"
                        message: has python and command; keep one of them
                    remove:
                      description: Fields to drop.
                      items:
                        type: string
                      nullable: true
                      type: array
                    set:
                      additionalProperties:
                        type: string
                      description: Fields to write, each with a JMESPath expression over the item as it was before this step.
                      nullable: true
                      type: object
                    validate:
                      description: A JSON Schema. Items that break it are set aside.
                      nullable: true
                      properties:
                        file:
                          description: The path of a JSON file in the image that holds the schema.
                          nullable: true
                          type: string
                        schema:
                          description: The schema itself. Its draft is 2020-12, unless `$schema` names another.
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                      type: object
                      x-kubernetes-validations:
                      - rule: has(self.schema) || has(self.file)
                        message: is empty; set one of schema, file
                      - rule: "!has(self.schema) || !has(self.file)"
                        message: has schema and file; keep one of them
                  type: object
                  x-kubernetes-validations:
                  - rule: has(self.filter) || has(self.set) || has(self.remove) || has(self.validate) || has(self.pipelet) || has(self.merge)
                    message: is empty; set one of filter, set, remove, validate, pipelet, merge
                  - rule: "!has(self.filter) || !has(self.set)"
                    message: has filter and set; keep one of them
                  - rule: "!has(self.filter) || !has(self.remove)"
                    message: has filter and remove; keep one of them
                  - rule: "!has(self.filter) || !has(self.validate)"
                    message: has filter and validate; keep one of them
                  - rule: "!has(self.filter) || !has(self.pipelet)"
                    message: has filter and pipelet; keep one of them
                  - rule: "!has(self.filter) || !has(self.merge)"
                    message: has filter and merge; keep one of them
                  - rule: "!has(self.set) || !has(self.remove)"
                    message: has set and remove; keep one of them
                  - rule: "!has(self.set) || !has(self.validate)"
                    message: has set and validate; keep one of them
                  - rule: "!has(self.set) || !has(self.pipelet)"
                    message: has set and pipelet; keep one of them
                  - rule: "!has(self.set) || !has(self.merge)"
                    message: has set and merge; keep one of them
                  - rule: "!has(self.remove) || !has(self.validate)"
                    message: has remove and validate; keep one of them
                  - rule: "!has(self.remove) || !has(self.pipelet)"
                    message: has remove and pipelet; keep one of them
                  - rule: "!has(self.remove) || !has(self.merge)"
                    message: has remove and merge; keep one of them
                  - rule: "!has(self.validate) || !has(self.pipelet)"
                    message: has validate and pipelet; keep one of them
                  - rule: "!has(self.validate) || !has(self.merge)"
                    message: has validate and merge; keep one of them
                  - rule: "!has(self.pipelet) || !has(self.merge)"
                    message: has pipelet and merge; keep one of them
                type: array
                maxItems: 100
              storage:
                description: "Where inputs, batches and state are. Default: the chart's `storage`, or `--storage` in a local run."
                nullable: true
                properties:
                  endpoint:
                    description: The address of an S3-compatible store, such as `http://minio:9000`. Leave it out for AWS.
                    nullable: true
                    type: string
                    x-kubernetes-validations:
                    - rule: self.startsWith('http://') || self.startsWith('https://')
                      messageExpression: "'\"%s\" has no scheme; start it with https:// or http://'.format([self])"
                  region:
                    description: "The bucket's region. Default: `AWS_REGION`, else `us-east-1`."
                    nullable: true
                    type: string
                  secretRef:
                    description: A Secret with `AWS_ACCESS_KEY_ID` and `AWS_SECRET_ACCESS_KEY`. Without it the AWS SDK's usual chain applies.
                    nullable: true
                    properties:
                      name:
                        description: The Secret's name.
                        type: string
                    required:
                    - name
                    type: object
                  url:
                    description: "`s3://bucket/prefix`, or a folder in a local run. Every folder in the spec is relative to it."
                    type: string
                required:
                - url
                type: object
              suspend:
                description: Stop the pods gracefully until this is false again. Partial batches are kept.
                type: boolean
            required:
            - input
            type: object
            x-kubernetes-validations:
            - rule: has(self.output) || has(self.seeds) && size(self.seeds) > 0
              message: is missing; add output.folder, or seeds
              fieldPath: .output
          status:
            description: What the slots have committed.
            nullable: true
            properties:
              backlog:
                description: The sum of the slots' backlogs.
                format: int64
                minimum: 0
                type: integer
              conditions:
                description: "`Ready`, `Reconciling` and `Stalled`, and `Succeeded` with `closeOnNoInputs`."
                items:
                  description: Condition contains details for one aspect of the current state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: lastTransitionTime is the last time the condition transitioned from one status to another. This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: message is a human readable message indicating details about the transition. This may be an empty string.
                      type: string
                    observedGeneration:
                      description: observedGeneration represents the .metadata.generation that the condition was set based upon. For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date with respect to the current state of the instance.
                      format: int64
                      type: integer
                    reason:
                      description: reason contains a programmatic identifier indicating the reason for the condition's last transition. Producers of specific condition types may define expected values and meanings for this field, and whether the values are considered a guaranteed API. The value should be a CamelCase string. This field may not be empty.
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
              counts:
                description: The sum of the counts of its slots, and of those that it has had.
                properties:
                  batches:
                    description: Batches written.
                    format: int64
                    minimum: 0
                    type: integer
                  changed:
                    description: "With `changes`: items that differ from the remembered one."
                    format: int64
                    minimum: 0
                    type: integer
                  created:
                    description: Items beyond the first that an explode or a pipelet made of one.
                    format: int64
                    minimum: 0
                    type: integer
                  duplicates:
                    description: Items whose id had been issued.
                    format: int64
                    minimum: 0
                    type: integer
                  filtered:
                    description: Items that a filter, a pipelet or `changes.emit` dropped, and records that exploded to none.
                    format: int64
                    minimum: 0
                    type: integer
                  gone:
                    description: "With `changes`: remembered items that were declared gone. They count as `created` too."
                    format: int64
                    minimum: 0
                    type: integer
                  inputs:
                    description: Inputs consumed.
                    format: int64
                    minimum: 0
                    type: integer
                  issued:
                    description: Items that were put in a batch.
                    format: int64
                    minimum: 0
                    type: integer
                  merged:
                    description: Items that were merged into another.
                    format: int64
                    minimum: 0
                    type: integer
                  new:
                    description: "With `changes`: items whose id was not remembered."
                    format: int64
                    minimum: 0
                    type: integer
                  read:
                    description: Records read from inputs, bad lines included.
                    format: int64
                    minimum: 0
                    type: integer
                  rejected:
                    description: Lines and items that were set aside.
                    format: int64
                    minimum: 0
                    type: integer
                  rejectedInputs:
                    description: Inputs that could not be read to their end, and were set aside whole.
                    format: int64
                    minimum: 0
                    type: integer
                  seeds:
                    description: Seeds sent to a frontier.
                    format: int64
                    minimum: 0
                    type: integer
                  unchanged:
                    description: "With `changes`: items that equal the remembered one."
                    format: int64
                    minimum: 0
                    type: integer
                  vanishedInputs:
                    description: Inputs that were deleted or overwritten between being listed and being read.
                    format: int64
                    minimum: 0
                    type: integer
                type: object
              notifications:
                description: The latest events for `notify`, and whether each was sent.
                nullable: true
                properties:
                  events:
                    description: Those that are still being sent, and the last few others. Oldest first.
                    items:
                      properties:
                        deliveries:
                          description: One for each receiver that wants it.
                          items:
                            properties:
                              message:
                                description: Why it failed, or what it waits for.
                                nullable: true
                                type: string
                              receiver:
                                description: The receiver's index in `notify`.
                                format: int64
                                minimum: 0
                                type: integer
                              state:
                                description: "`Pending`, `Sent` or `Failed`."
                                enum:
                                - Pending
                                - Sent
                                - Failed
                                type: string
                            required:
                            - receiver
                            - state
                            type: object
                          type: array
                        event:
                          description: "`failed`, `stalled`, `warning`, `recovered` or `succeeded`."
                          enum:
                          - failed
                          - stalled
                          - warning
                          - recovered
                          - succeeded
                          type: string
                        flowId:
                          description: The flow id of its run.
                          nullable: true
                          type: string
                        id:
                          description: The same however often it is sent.
                          type: string
                        tasks:
                          description: The tasks that failed or warned, until it has been sent.
                          items:
                            description: A task that failed or warned.
                            properties:
                              message:
                                description: Why it failed, or its warnings.
                                type: string
                              name:
                                description: The task's name.
                                type: string
                              outcome:
                                description: Its outcome.
                                type: string
                            type: object
                          type: array
                        text:
                          description: The event in a line.
                          type: string
                        time:
                          description: When it happened.
                          format: date-time
                          type: string
                      required:
                      - event
                      - id
                      - text
                      - time
                      type: object
                    type: array
                  lastEnding:
                    description: The last end of a run whose events have been noted.
                    nullable: true
                    properties:
                      failing:
                        description: No run has succeeded since one failed.
                        type: boolean
                      time:
                        description: When the run ended.
                        format: date-time
                        type: string
                    required:
                    - failing
                    - time
                    type: object
                  stalled:
                    description: A stall has been told of, and its end has not.
                    type: boolean
                type: object
              observedGeneration:
                description: The generation of the spec that this status describes.
                format: int64
                type: integer
                default: -1
              phase:
                description: "`Pending`, `Running`, `Suspended`, `Stalled` or `Succeeded`."
                enum:
                - Pending
                - Running
                - Suspended
                - Stalled
                - Succeeded
                type: string
              removedSlots:
                additionalProperties:
                  description: "They add up: read + created = issued + duplicates + filtered + merged + rejected."
                  properties:
                    batches:
                      description: Batches written.
                      format: int64
                      minimum: 0
                      type: integer
                    changed:
                      description: "With `changes`: items that differ from the remembered one."
                      format: int64
                      minimum: 0
                      type: integer
                    created:
                      description: Items beyond the first that an explode or a pipelet made of one.
                      format: int64
                      minimum: 0
                      type: integer
                    duplicates:
                      description: Items whose id had been issued.
                      format: int64
                      minimum: 0
                      type: integer
                    filtered:
                      description: Items that a filter, a pipelet or `changes.emit` dropped, and records that exploded to none.
                      format: int64
                      minimum: 0
                      type: integer
                    gone:
                      description: "With `changes`: remembered items that were declared gone. They count as `created` too."
                      format: int64
                      minimum: 0
                      type: integer
                    inputs:
                      description: Inputs consumed.
                      format: int64
                      minimum: 0
                      type: integer
                    issued:
                      description: Items that were put in a batch.
                      format: int64
                      minimum: 0
                      type: integer
                    merged:
                      description: Items that were merged into another.
                      format: int64
                      minimum: 0
                      type: integer
                    new:
                      description: "With `changes`: items whose id was not remembered."
                      format: int64
                      minimum: 0
                      type: integer
                    read:
                      description: Records read from inputs, bad lines included.
                      format: int64
                      minimum: 0
                      type: integer
                    rejected:
                      description: Lines and items that were set aside.
                      format: int64
                      minimum: 0
                      type: integer
                    rejectedInputs:
                      description: Inputs that could not be read to their end, and were set aside whole.
                      format: int64
                      minimum: 0
                      type: integer
                    seeds:
                      description: Seeds sent to a frontier.
                      format: int64
                      minimum: 0
                      type: integer
                    unchanged:
                      description: "With `changes`: items that equal the remembered one."
                      format: int64
                      minimum: 0
                      type: integer
                    vanishedInputs:
                      description: Inputs that were deleted or overwritten between being listed and being read.
                      format: int64
                      minimum: 0
                      type: integer
                  type: object
                description: The counts of the slots that an edit has removed. A slot that comes back goes on from its own.
                type: object
              slots:
                description: Each input slot, which has a pod of its own.
                items:
                  description: One input slot, as its runner reports it. Unknown fields are ignored, so that versions can mix during an upgrade.
                  properties:
                    backlog:
                      description: Inputs that were found and are not yet consumed.
                      format: int64
                      minimum: 0
                      type: integer
                    counts:
                      description: What has been committed since the slot's state was made.
                      properties:
                        batches:
                          description: Batches written.
                          format: int64
                          minimum: 0
                          type: integer
                        changed:
                          description: "With `changes`: items that differ from the remembered one."
                          format: int64
                          minimum: 0
                          type: integer
                        created:
                          description: Items beyond the first that an explode or a pipelet made of one.
                          format: int64
                          minimum: 0
                          type: integer
                        duplicates:
                          description: Items whose id had been issued.
                          format: int64
                          minimum: 0
                          type: integer
                        filtered:
                          description: Items that a filter, a pipelet or `changes.emit` dropped, and records that exploded to none.
                          format: int64
                          minimum: 0
                          type: integer
                        gone:
                          description: "With `changes`: remembered items that were declared gone. They count as `created` too."
                          format: int64
                          minimum: 0
                          type: integer
                        inputs:
                          description: Inputs consumed.
                          format: int64
                          minimum: 0
                          type: integer
                        issued:
                          description: Items that were put in a batch.
                          format: int64
                          minimum: 0
                          type: integer
                        merged:
                          description: Items that were merged into another.
                          format: int64
                          minimum: 0
                          type: integer
                        new:
                          description: "With `changes`: items whose id was not remembered."
                          format: int64
                          minimum: 0
                          type: integer
                        read:
                          description: Records read from inputs, bad lines included.
                          format: int64
                          minimum: 0
                          type: integer
                        rejected:
                          description: Lines and items that were set aside.
                          format: int64
                          minimum: 0
                          type: integer
                        rejectedInputs:
                          description: Inputs that could not be read to their end, and were set aside whole.
                          format: int64
                          minimum: 0
                          type: integer
                        seeds:
                          description: Seeds sent to a frontier.
                          format: int64
                          minimum: 0
                          type: integer
                        unchanged:
                          description: "With `changes`: items that equal the remembered one."
                          format: int64
                          minimum: 0
                          type: integer
                        vanishedInputs:
                          description: Inputs that were deleted or overwritten between being listed and being read.
                          format: int64
                          minimum: 0
                          type: integer
                      type: object
                    drained:
                      description: The slot has read all its input, flushed and ended.
                      type: boolean
                    jobStats:
                      additionalProperties:
                        additionalProperties:
                          format: double
                          type: number
                        type: object
                      description: The numeric stats of the consumed jobs, summed by spider.
                      type: object
                    lastCommit:
                      description: When the slot last committed.
                      format: date-time
                      nullable: true
                      type: string
                    openItems:
                      description: Issued items that wait in partial batches.
                      format: int64
                      minimum: 0
                      type: integer
                    outage:
                      description: Set while the slot is cut off from a store or from Redis. `waiting` has the cause.
                      nullable: true
                      properties:
                        of:
                          description: "`storage`, `outputStorage` or `redis`."
                          enum:
                          - storage
                          - outputStorage
                          - redis
                          type: string
                        since:
                          description: When the call that is still being tried first failed.
                          format: date-time
                          type: string
                      required:
                      - of
                      - since
                      type: object
                    slot:
                      description: The input slot. It is empty for an issuer with one pod and no slot.
                      type: string
                    stalled:
                      description: Why the slot cannot go on until someone acts, and the way out.
                      nullable: true
                      type: string
                    waiting:
                      description: What the slot waits for, such as another run's lease or an unreachable store. It goes on by itself.
                      nullable: true
                      type: string
                  type: object
                type: array
              storage:
                description: The operator's default storage, where the spec has none. The command line finds logs and items by it.
                nullable: true
                properties:
                  endpoint:
                    description: The address of an S3-compatible store, such as `http://minio:9000`. Leave it out for AWS.
                    nullable: true
                    type: string
                  region:
                    description: "The bucket's region. Default: `AWS_REGION`, else `us-east-1`."
                    nullable: true
                    type: string
                  secretRef:
                    description: A Secret with `AWS_ACCESS_KEY_ID` and `AWS_SECRET_ACCESS_KEY`. Without it the AWS SDK's usual chain applies.
                    nullable: true
                    properties:
                      name:
                        description: The Secret's name.
                        type: string
                    required:
                    - name
                    type: object
                  url:
                    description: "`s3://bucket/prefix`, or a folder in a local run. Every folder in the spec is relative to it."
                    type: string
                required:
                - url
                type: object
            type: object
            default:
              observedGeneration: -1
        required:
        - spec
        title: Issuer
        type: object
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Phase
      type: string
      jsonPath: .status.phase
    - name: Issued
      type: integer
      jsonPath: .status.counts.issued
    - name: Duplicates
      type: integer
      jsonPath: .status.counts.duplicates
    - name: Rejected
      type: integer
      jsonPath: .status.counts.rejected
    - name: Backlog
      type: integer
      jsonPath: .status.backlog
    - name: Read
      type: integer
      jsonPath: .status.counts.read
      priority: 1
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    - name: Message
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].message
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: workflows.sluice.dev
  annotations:
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Delete=false
spec:
  group: sluice.dev
  names:
    categories:
    - sluice
    kind: Workflow
    plural: workflows
    shortNames:
    - swf
    singular: workflow
  scope: Namespaced
  versions:
  - name: v1alpha1
    schema:
      openAPIV3Schema:
        description: One run of a graph of spiders, scripts and issuers, with a pod for each part of each task.
        properties:
          spec:
            description: One run of a graph of spiders, scripts and issuers, with a pod for each part of each task.
            properties:
              cancel:
                description: Stop the running jobs gracefully and start no more.
                type: boolean
              env:
                description: Environment variables of every job, as on a container.
                items:
                  description: EnvVar represents an environment variable present in a Container.
                  properties:
                    name:
                      description: Name of the environment variable. Must be a C_IDENTIFIER.
                      type: string
                    value:
                      description: "Variable references $(VAR_NAME) are expanded using the previously defined environment variables in the container and any service environment variables. If a variable cannot be resolved, the reference in the input string will be unchanged. Double $$ are reduced to a single $, which allows for escaping the $(VAR_NAME) syntax: i.e. \"$$(VAR_NAME)\" will produce the string literal \"$(VAR_NAME)\". Escaped references will never be expanded, regardless of whether the variable exists or not. Defaults to \"\"."
                      type: string
                    valueFrom:
                      description: Source for the environment variable's value. Cannot be used if value is not empty.
                      properties:
                        configMapKeyRef:
                          description: Selects a key of a ConfigMap.
                          properties:
                            key:
                              description: The key to select.
                              type: string
                            name:
                              description: "Name of the referent. This field is effectively required, but due to backwards compatibility is allowed to be empty. Instances of this type with an empty value here are almost certainly wrong. More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names"
                              type: string
                            optional:
                              description: Specify whether the ConfigMap or its key must be defined
                              type: boolean
                          required:
                          - key
                          - name
                          type: object
                        fieldRef:
                          description: "Selects a field of the pod: supports metadata.name, metadata.namespace, `metadata.labels['<KEY>']`, `metadata.annotations['<KEY>']`, spec.nodeName, spec.serviceAccountName, status.hostIP, status.podIP, status.podIPs."
                          properties:
                            apiVersion:
                              description: Version of the schema the FieldPath is written in terms of, defaults to "v1".
                              type: string
                            fieldPath:
                              description: Path of the field to select in the specified API version.
                              type: string
                          required:
                          - fieldPath
                          type: object
                        resourceFieldRef:
                          description: "Selects a resource of the container: only resources limits and requests (limits.cpu, limits.memory, limits.ephemeral-storage, requests.cpu, requests.memory and requests.ephemeral-storage) are currently supported."
                          properties:
                            containerName:
                              description: "Container name: required for volumes, optional for env vars"
                              type: string
                            divisor:
                              description: Specifies the output format of the exposed resources, defaults to "1"
                              nullable: true
                              x-kubernetes-int-or-string: true
                            resource:
                              description: "Required: resource to select"
                              type: string
                          required:
                          - resource
                          type: object
                        secretKeyRef:
                          description: Selects a key of a secret in the pod's namespace
                          properties:
                            key:
                              description: The key of the secret to select from.  Must be a valid secret key.
                              type: string
                            name:
                              description: "Name of the referent. This field is effectively required, but due to backwards compatibility is allowed to be empty. Instances of this type with an empty value here are almost certainly wrong. More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names"
                              type: string
                            optional:
                              description: Specify whether the Secret or its key must be defined
                              type: boolean
                          required:
                          - key
                          - name
                          type: object
                      type: object
                  required:
                  - name
                  type: object
                type: array
              failedOutcomes:
                description: Outcomes that count as failures, beside the built-in ones.
                items:
                  type: string
                type: array
              flowId:
                description: "Names the run in every job and job record. Default: generated. Changing it starts a fresh run."
                type: string
              image:
                description: The image that holds your spiders, scripts and pipelets. It needs nothing of Sluice's.
                nullable: true
                type: string
              keepJobsFor:
                description: "Later runs delete the items and logs of this Workflow's, or its CronWorkflow's, jobs that ended longer ago. Default: keep them."
                nullable: true
                type: string
              maxRunningJobs:
                description: "The most jobs that run at once. Default: 1000."
                format: int64
                minimum: 0
                nullable: true
                type: integer
                x-kubernetes-validations:
                - rule: self >= 1 && self <= 10000
                  messageExpression: "'is %d; choose a number from 1 to 10000'.format([self])"
              notify:
                description: Whom to tell when the run fails, stalls, warns or recovers.
                items:
                  description: A URL that gets a POST for each event.
                  properties:
                    body:
                      description: "JSON whose strings are templates over the default body's fields, such as `{content: \"{{ text }}\"}`."
                      x-kubernetes-preserve-unknown-fields: true
                    events:
                      description: "Any of `failed`, `stalled`, `warning`, `recovered` and `succeeded`. Default: all but `succeeded`."
                      items:
                        enum:
                        - failed
                        - stalled
                        - warning
                        - recovered
                        - succeeded
                        type: string
                      nullable: true
                      type: array
                    headers:
                      description: Headers of the request, written as `env` on a container.
                      items:
                        description: EnvVar represents an environment variable present in a Container.
                        properties:
                          name:
                            description: Name of the environment variable. Must be a C_IDENTIFIER.
                            type: string
                          value:
                            description: "Variable references $(VAR_NAME) are expanded using the previously defined environment variables in the container and any service environment variables. If a variable cannot be resolved, the reference in the input string will be unchanged. Double $$ are reduced to a single $, which allows for escaping the $(VAR_NAME) syntax: i.e. \"$$(VAR_NAME)\" will produce the string literal \"$(VAR_NAME)\". Escaped references will never be expanded, regardless of whether the variable exists or not. Defaults to \"\"."
                            type: string
                          valueFrom:
                            description: Source for the environment variable's value. Cannot be used if value is not empty.
                            properties:
                              configMapKeyRef:
                                description: Selects a key of a ConfigMap.
                                properties:
                                  key:
                                    description: The key to select.
                                    type: string
                                  name:
                                    description: "Name of the referent. This field is effectively required, but due to backwards compatibility is allowed to be empty. Instances of this type with an empty value here are almost certainly wrong. More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names"
                                    type: string
                                  optional:
                                    description: Specify whether the ConfigMap or its key must be defined
                                    type: boolean
                                required:
                                - key
                                - name
                                type: object
                              fieldRef:
                                description: "Selects a field of the pod: supports metadata.name, metadata.namespace, `metadata.labels['<KEY>']`, `metadata.annotations['<KEY>']`, spec.nodeName, spec.serviceAccountName, status.hostIP, status.podIP, status.podIPs."
                                properties:
                                  apiVersion:
                                    description: Version of the schema the FieldPath is written in terms of, defaults to "v1".
                                    type: string
                                  fieldPath:
                                    description: Path of the field to select in the specified API version.
                                    type: string
                                required:
                                - fieldPath
                                type: object
                              resourceFieldRef:
                                description: "Selects a resource of the container: only resources limits and requests (limits.cpu, limits.memory, limits.ephemeral-storage, requests.cpu, requests.memory and requests.ephemeral-storage) are currently supported."
                                properties:
                                  containerName:
                                    description: "Container name: required for volumes, optional for env vars"
                                    type: string
                                  divisor:
                                    description: Specifies the output format of the exposed resources, defaults to "1"
                                    nullable: true
                                    x-kubernetes-int-or-string: true
                                  resource:
                                    description: "Required: resource to select"
                                    type: string
                                required:
                                - resource
                                type: object
                              secretKeyRef:
                                description: Selects a key of a secret in the pod's namespace
                                properties:
                                  key:
                                    description: The key of the secret to select from.  Must be a valid secret key.
                                    type: string
                                  name:
                                    description: "Name of the referent. This field is effectively required, but due to backwards compatibility is allowed to be empty. Instances of this type with an empty value here are almost certainly wrong. More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names"
                                    type: string
                                  optional:
                                    description: Specify whether the Secret or its key must be defined
                                    type: boolean
                                required:
                                - key
                                - name
                                type: object
                            type: object
                        required:
                        - name
                        type: object
                      type: array
                    url:
                      description: The URL, where it is no secret.
                      nullable: true
                      type: string
                    urlSecretRef:
                      description: The Secret that holds the URL. A local run reads `NOTIFY_URL_NAME_KEY`.
                      nullable: true
                      properties:
                        key:
                          description: The key in the Secret's data.
                          type: string
                        name:
                          description: The Secret's name.
                          type: string
                      required:
                      - key
                      - name
                      type: object
                  type: object
                type: array
              onFailure:
                description: A job that runs at once for each task that fails. It changes no route and no result.
                nullable: true
                properties:
                  command:
                    description: A command template, which also sees `failed.task` and `failed.outcome`.
                    type: string
                  timeout:
                    description: "The time allowed for the job, pending time included. Default: 10m."
                    nullable: true
                    type: string
                required:
                - command
                type: object
              onlyStarting:
                description: Run only the starting tasks and follow no route. Retries still apply.
                type: boolean
              parameters:
                description: Variables for the templates.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              pod:
                description: A partial pod template (`metadata` and `spec`), merged over every generated pod.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              pools:
                additionalProperties:
                  description: A limit that tasks share through `uses`, with every Workflow of the namespace that names it.
                  properties:
                    capacity:
                      description: How much of it the running parts may hold together. Among the Workflows that hold it or wait for it, the least counts.
                      format: int64
                      minimum: 0
                      type: integer
                  required:
                  - capacity
                  type: object
                description: Limits that the tasks of all Workflows in the namespace share, through `uses`.
                type: object
              resources:
                description: Requests and limits of every job, as on a container.
                nullable: true
                properties:
                  claims:
                    description: "Claims lists the names of resources, defined in spec.resourceClaims, that are used by this container.\n\nThis is an alpha field and requires enabling the DynamicResourceAllocation feature gate.\n\nThis field is immutable. It can only be set for containers."
                    items:
                      description: ResourceClaim references one entry in PodSpec.ResourceClaims.
                      properties:
                        name:
                          description: Name must match the name of one entry in pod.spec.resourceClaims of the Pod where this field is used. It makes that resource available inside a container.
                          type: string
                        request:
                          description: Request is the name chosen for a request in the referenced claim. If empty, everything from the claim is made available, otherwise only the result of this request.
                          type: string
                      required:
                      - name
                      type: object
                    type: array
                  limits:
                    additionalProperties:
                      x-kubernetes-preserve-unknown-fields: true
                    description: "Limits describes the maximum amount of compute resources allowed. More info: https://kubernetes.io/docs/concepts/configuration/manage-resources-containers/"
                    type: object
                  requests:
                    additionalProperties:
                      x-kubernetes-preserve-unknown-fields: true
                    description: "Requests describes the minimum amount of compute resources required. If Requests is omitted for a container, it defaults to Limits if that is explicitly specified, otherwise to an implementation-defined value. Requests cannot exceed Limits. More info: https://kubernetes.io/docs/concepts/configuration/manage-resources-containers/"
                    type: object
                type: object
              semaphores:
                additionalProperties:
                  description: A limit that tasks share through `requires`.
                  properties:
                    capacity:
                      description: How much of it the running tasks may hold together.
                      format: int64
                      minimum: 0
                      type: integer
                  required:
                  - capacity
                  type: object
                description: "Capacities of the semaphores that tasks require. Default: the most that any one task requires."
                type: object
              skip:
                description: Tasks that never run, so their routes are never followed.
                items:
                  type: string
                type: array
              startAt:
                description: "The tasks to start at. Default: the roots, which no route names."
                items:
                  type: string
                type: array
              storage:
                description: "Where items, logs and job records go. Default: the chart's `storage`, or `--storage` in a local run."
                nullable: true
                properties:
                  endpoint:
                    description: The address of an S3-compatible store, such as `http://minio:9000`. Leave it out for AWS.
                    nullable: true
                    type: string
                    x-kubernetes-validations:
                    - rule: self.startsWith('http://') || self.startsWith('https://')
                      messageExpression: "'\"%s\" has no scheme; start it with https:// or http://'.format([self])"
                  region:
                    description: "The bucket's region. Default: `AWS_REGION`, else `us-east-1`."
                    nullable: true
                    type: string
                  secretRef:
                    description: A Secret with `AWS_ACCESS_KEY_ID` and `AWS_SECRET_ACCESS_KEY`. Without it the AWS SDK's usual chain applies.
                    nullable: true
                    properties:
                      name:
                        description: The Secret's name.
                        type: string
                    required:
                    - name
                    type: object
                  url:
                    description: "`s3://bucket/prefix`, or a folder in a local run. Every folder in the spec is relative to it."
                    type: string
                required:
                - url
                type: object
              suspend:
                description: Start no more jobs until this is false again. Running jobs go on.
                type: boolean
              tags:
                description: Tags that every job record inherits.
                items:
                  type: string
                type: array
              tasks:
                description: The graph. Among ready tasks, those declared first start first.
                items:
                  description: One node of the graph. It has exactly one of `command`, `spider` and `issuer`.
                  properties:
                    checks:
                      description: "Limits that the items must meet: each job's, or an issuer task's as a whole. A miss is the outcome `check_failed`."
                      nullable: true
                      properties:
                        coverage:
                          additionalProperties:
                            type: string
                          description: For each JMESPath expression, the least share of items in which it is not null, `""`, `[]` or `{}`.
                          type: object
                        maxDrop:
                          description: The largest drop in items from the baseline, which is the lower median of the last five successes, such as `20%`.
                          nullable: true
                          type: string
                        maxRejects:
                          description: "For an issuer task: the largest share of the items read and created that may be set aside."
                          nullable: true
                          type: string
                        minItems:
                          description: The fewest items.
                          format: int64
                          minimum: 0
                          nullable: true
                          type: integer
                        stats:
                          additionalProperties:
                            description: The limits on one stat.
                            properties:
                              max:
                                description: "The largest value: a number, or a share of `of`."
                                x-kubernetes-preserve-unknown-fields: true
                              min:
                                description: "The least value: a number, or a share of `of`."
                                x-kubernetes-preserve-unknown-fields: true
                              of:
                                description: The stat that a share is taken of.
                                nullable: true
                                type: string
                            type: object
                          description: "For a spider: limits on Scrapy's stats. A stat that is absent is 0."
                          type: object
                        warnOnly:
                          description: Make a failed check a warning, and hold nothing back.
                          type: boolean
                      type: object
                    command:
                      description: A Jinja template. Each non-blank line that it renders is one parallel part, split into words as a shell would and run with no shell.
                      nullable: true
                      type: string
                    env:
                      description: Added to the Workflow's `env`. A variable of the same name replaces the Workflow's.
                      items:
                        description: EnvVar represents an environment variable present in a Container.
                        properties:
                          name:
                            description: Name of the environment variable. Must be a C_IDENTIFIER.
                            type: string
                          value:
                            description: "Variable references $(VAR_NAME) are expanded using the previously defined environment variables in the container and any service environment variables. If a variable cannot be resolved, the reference in the input string will be unchanged. Double $$ are reduced to a single $, which allows for escaping the $(VAR_NAME) syntax: i.e. \"$$(VAR_NAME)\" will produce the string literal \"$(VAR_NAME)\". Escaped references will never be expanded, regardless of whether the variable exists or not. Defaults to \"\"."
                            type: string
                          valueFrom:
                            description: Source for the environment variable's value. Cannot be used if value is not empty.
                            properties:
                              configMapKeyRef:
                                description: Selects a key of a ConfigMap.
                                properties:
                                  key:
                                    description: The key to select.
                                    type: string
                                  name:
                                    description: "Name of the referent. This field is effectively required, but due to backwards compatibility is allowed to be empty. Instances of this type with an empty value here are almost certainly wrong. More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names"
                                    type: string
                                  optional:
                                    description: Specify whether the ConfigMap or its key must be defined
                                    type: boolean
                                required:
                                - key
                                - name
                                type: object
                              fieldRef:
                                description: "Selects a field of the pod: supports metadata.name, metadata.namespace, `metadata.labels['<KEY>']`, `metadata.annotations['<KEY>']`, spec.nodeName, spec.serviceAccountName, status.hostIP, status.podIP, status.podIPs."
                                properties:
                                  apiVersion:
                                    description: Version of the schema the FieldPath is written in terms of, defaults to "v1".
                                    type: string
                                  fieldPath:
                                    description: Path of the field to select in the specified API version.
                                    type: string
                                required:
                                - fieldPath
                                type: object
                              resourceFieldRef:
                                description: "Selects a resource of the container: only resources limits and requests (limits.cpu, limits.memory, limits.ephemeral-storage, requests.cpu, requests.memory and requests.ephemeral-storage) are currently supported."
                                properties:
                                  containerName:
                                    description: "Container name: required for volumes, optional for env vars"
                                    type: string
                                  divisor:
                                    description: Specifies the output format of the exposed resources, defaults to "1"
                                    nullable: true
                                    x-kubernetes-int-or-string: true
                                  resource:
                                    description: "Required: resource to select"
                                    type: string
                                required:
                                - resource
                                type: object
                              secretKeyRef:
                                description: Selects a key of a secret in the pod's namespace
                                properties:
                                  key:
                                    description: The key of the secret to select from.  Must be a valid secret key.
                                    type: string
                                  name:
                                    description: "Name of the referent. This field is effectively required, but due to backwards compatibility is allowed to be empty. Instances of this type with an empty value here are almost certainly wrong. More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names"
                                    type: string
                                  optional:
                                    description: Specify whether the Secret or its key must be defined
                                    type: boolean
                                required:
                                - key
                                - name
                                type: object
                            type: object
                        required:
                        - name
                        type: object
                      type: array
                    image:
                      description: Replaces the Workflow's `image`.
                      nullable: true
                      type: string
                    initArgs:
                      description: Arguments appended to the command. Each is a template, and stays one argument.
                      items:
                        type: string
                      type: array
                    input:
                      description: "For a spider or a command: a file's items, or an earlier task's, shared among the parts."
                      nullable: true
                      properties:
                        csv:
                          description: "With `path`: how a CSV is read."
                          nullable: true
                          properties:
                            delimiter:
                              description: "One character. Default: a comma, a semicolon, a tab or `|`, as the first rows show."
                              nullable: true
                              type: string
                            encoding:
                              description: "Of files with no byte-order mark, such as `windows-1252` or `shift_jis`. Default: `utf-8`."
                              nullable: true
                              type: string
                            skipRows:
                              description: "Lines above the header, blank ones included. Default: 0."
                              format: int64
                              minimum: 0
                              nullable: true
                              type: integer
                          type: object
                        format:
                          description: "With `path`: `json`, `csv` or `parquet`. Default: by content, else CSV for names that end in `.csv` or `.tsv`."
                          enum:
                          - json
                          - csv
                          - parquet
                          type: string
                        parts:
                          description: "Item i goes to part i modulo this. Default: 1."
                          format: int64
                          minimum: 0
                          nullable: true
                          type: integer
                        path:
                          description: A file or a folder, relative to `storage.url`. It is a template. Nothing is consumed.
                          nullable: true
                          type: string
                        perPart:
                          description: "With `task`, in place of `parts`: each part gets this many consecutive items, in as many parts as that takes."
                          format: int64
                          minimum: 0
                          nullable: true
                          type: integer
                        task:
                          description: "In place of `path`: the spider or command task whose items of this run are read. It is waited for."
                          nullable: true
                          type: string
                      type: object
                    issuer:
                      description: An Issuer spec that runs until its input is drained. Its input slots are the task's parts.
                      nullable: true
                      properties:
                        changes:
                          description: "In an issuer task: issue what is new, changed and gone since the earlier runs."
                          nullable: true
                          properties:
                            emit:
                              description: "Which of `new`, `changed`, `gone` and `unchanged` are issued. Default: `[new, changed, gone]`."
                              items:
                                enum:
                                - new
                                - changed
                                - gone
                                - unchanged
                                type: string
                              type: array
                            fields:
                              description: "The names or dotted paths whose values are compared. Default: every field but the stamps."
                              items:
                                type: string
                              type: array
                            goneAfterRuns:
                              description: "An id is gone after this many complete runs without it. Default: 2."
                              format: int64
                              minimum: 0
                              type: integer
                            ignore:
                              description: Names or dotted paths that are never compared.
                              items:
                                type: string
                              type: array
                            maxGone:
                              description: "The largest share of the known ids that may go in one run. More is `check_failed`. Default: 50%."
                              type: string
                          type: object
                        closeOnNoInputs:
                          description: Flush and end when the input is drained. Always true for an issuer task.
                          type: boolean
                        dedupe:
                          description: Which ids count as duplicates.
                          properties:
                            alsoLoad:
                              description: Folders of earlier output whose ids count as issued at the time in each file's name.
                              items:
                                description: Batch files whose ids are duplicates.
                                properties:
                                  csv:
                                    description: How the CSV files are written.
                                    nullable: true
                                    properties:
                                      delimiter:
                                        description: "One character. Default: a comma, a semicolon, a tab or `|`, as the first rows show."
                                        nullable: true
                                        type: string
                                      encoding:
                                        description: "Of files with no byte-order mark, such as `windows-1252` or `shift_jis`. Default: `utf-8`."
                                        nullable: true
                                        type: string
                                      skipRows:
                                        description: "Lines above the header, blank ones included. Default: 0."
                                        format: int64
                                        minimum: 0
                                        nullable: true
                                        type: integer
                                    type: object
                                  folder:
                                    description: The folder, relative to its storage.
                                    type: string
                                  format:
                                    description: "`json`, `csv` or `parquet`. Default: by content, else `csv` for `.csv` and `.tsv`."
                                    enum:
                                    - json
                                    - csv
                                    - parquet
                                    type: string
                                  idFields:
                                    description: "Fields that hold the id; the first that an item has is used. Default: `[id]`."
                                    items:
                                      type: string
                                    type: array
                                  nameRegex:
                                    description: Read only files whose base name this regular expression finds a match in.
                                    nullable: true
                                    type: string
                                  prefix:
                                    description: Read only names that start with this.
                                    type: string
                                  storage:
                                    description: "Another bucket or account, such as the one that is delivered to. Default: the issuer's `storage`."
                                    nullable: true
                                    properties:
                                      endpoint:
                                        description: The address of an S3-compatible store, such as `http://minio:9000`. Leave it out for AWS.
                                        nullable: true
                                        type: string
                                      region:
                                        description: "The bucket's region. Default: `AWS_REGION`, else `us-east-1`."
                                        nullable: true
                                        type: string
                                      secretRef:
                                        description: A Secret with `AWS_ACCESS_KEY_ID` and `AWS_SECRET_ACCESS_KEY`. Without it the AWS SDK's usual chain applies.
                                        nullable: true
                                        properties:
                                          name:
                                            description: The Secret's name.
                                            type: string
                                        required:
                                        - name
                                        type: object
                                      url:
                                        description: "`s3://bucket/prefix`, or a folder in a local run. Every folder in the spec is relative to it."
                                        type: string
                                    required:
                                    - url
                                    type: object
                                required:
                                - folder
                                type: object
                              type: array
                            enabled:
                              description: "With false every item is kept. Default: true."
                              type: boolean
                            loadDeliveredIdsDays:
                              description: An id is a duplicate for this many days from when it was issued, rounded up to a whole UTC day, across restarts. Without it memory is bounded and a restart may forget. Also read from `LOAD_DELIVERED_IDS_DAYS` in `env`.
                              format: int64
                              minimum: 0
                              nullable: true
                              type: integer
                              x-kubernetes-validations:
                              - rule: self >= 1 && self <= 3650
                                messageExpression: "'is %d; choose a number from 1 to 3650'.format([self])"
                          type: object
                        env:
                          description: Environment variables of each pod, as on a container.
                          items:
                            description: EnvVar represents an environment variable present in a Container.
                            properties:
                              name:
                                description: Name of the environment variable. Must be a C_IDENTIFIER.
                                type: string
                              value:
                                description: "Variable references $(VAR_NAME) are expanded using the previously defined environment variables in the container and any service environment variables. If a variable cannot be resolved, the reference in the input string will be unchanged. Double $$ are reduced to a single $, which allows for escaping the $(VAR_NAME) syntax: i.e. \"$$(VAR_NAME)\" will produce the string literal \"$(VAR_NAME)\". Escaped references will never be expanded, regardless of whether the variable exists or not. Defaults to \"\"."
                                type: string
                              valueFrom:
                                description: Source for the environment variable's value. Cannot be used if value is not empty.
                                properties:
                                  configMapKeyRef:
                                    description: Selects a key of a ConfigMap.
                                    properties:
                                      key:
                                        description: The key to select.
                                        type: string
                                      name:
                                        description: "Name of the referent. This field is effectively required, but due to backwards compatibility is allowed to be empty. Instances of this type with an empty value here are almost certainly wrong. More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names"
                                        type: string
                                      optional:
                                        description: Specify whether the ConfigMap or its key must be defined
                                        type: boolean
                                    required:
                                    - key
                                    - name
                                    type: object
                                  fieldRef:
                                    description: "Selects a field of the pod: supports metadata.name, metadata.namespace, `metadata.labels['<KEY>']`, `metadata.annotations['<KEY>']`, spec.nodeName, spec.serviceAccountName, status.hostIP, status.podIP, status.podIPs."
                                    properties:
                                      apiVersion:
                                        description: Version of the schema the FieldPath is written in terms of, defaults to "v1".
                                        type: string
                                      fieldPath:
                                        description: Path of the field to select in the specified API version.
                                        type: string
                                    required:
                                    - fieldPath
                                    type: object
                                  resourceFieldRef:
                                    description: "Selects a resource of the container: only resources limits and requests (limits.cpu, limits.memory, limits.ephemeral-storage, requests.cpu, requests.memory and requests.ephemeral-storage) are currently supported."
                                    properties:
                                      containerName:
                                        description: "Container name: required for volumes, optional for env vars"
                                        type: string
                                      divisor:
                                        description: Specifies the output format of the exposed resources, defaults to "1"
                                        nullable: true
                                        x-kubernetes-int-or-string: true
                                      resource:
                                        description: "Required: resource to select"
                                        type: string
                                    required:
                                    - resource
                                    type: object
                                  secretKeyRef:
                                    description: Selects a key of a secret in the pod's namespace
                                    properties:
                                      key:
                                        description: The key of the secret to select from.  Must be a valid secret key.
                                        type: string
                                      name:
                                        description: "Name of the referent. This field is effectively required, but due to backwards compatibility is allowed to be empty. Instances of this type with an empty value here are almost certainly wrong. More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names"
                                        type: string
                                      optional:
                                        description: Specify whether the Secret or its key must be defined
                                        type: boolean
                                    required:
                                    - key
                                    - name
                                    type: object
                                type: object
                            required:
                            - name
                            type: object
                          type: array
                        explodeInputItems:
                          description: A JMESPath expression. Each element of its result is an item, and a record with no match gives none.
                          nullable: true
                          type: string
                        image:
                          description: "The image that holds your pipelets. Default: Sluice's own, which is enough without pipelets."
                          nullable: true
                          type: string
                        input:
                          description: What to read.
                          properties:
                            files:
                              description: "Files in a folder: JSON, CSV or Parquet; plain, gzip or zstd."
                              nullable: true
                              properties:
                                csv:
                                  description: How the CSV files are written.
                                  nullable: true
                                  properties:
                                    delimiter:
                                      description: "One character. Default: a comma, a semicolon, a tab or `|`, as the first rows show."
                                      nullable: true
                                      type: string
                                    encoding:
                                      description: "Of files with no byte-order mark, such as `windows-1252` or `shift_jis`. Default: `utf-8`."
                                      nullable: true
                                      type: string
                                    skipRows:
                                      description: "Lines above the header, blank ones included. Default: 0."
                                      format: int64
                                      minimum: 0
                                      nullable: true
                                      type: integer
                                  type: object
                                folder:
                                  description: The folder, relative to `storage.url`.
                                  nullable: true
                                  type: string
                                format:
                                  description: "`json`, `csv` or `parquet`. With it, a run that could read nothing fails, and its files stay. Default: by content, else `csv` for `.csv` and `.tsv`."
                                  enum:
                                  - json
                                  - csv
                                  - parquet
                                  type: string
                                issuer:
                                  description: "In place of `folder`: the Issuer, or the issuer task of the same Workflow, whose output is read, with a pod for each of its slots."
                                  nullable: true
                                  type: string
                                keep:
                                  description: Leave consumed inputs in place and remember them.
                                  type: boolean
                                processedFolder:
                                  description: Move consumed inputs to this folder. By default they are deleted.
                                  nullable: true
                                  type: string
                                slot:
                                  description: Read only names that start with this slot and `_`.
                                  nullable: true
                                  x-kubernetes-int-or-string: true
                                slots:
                                  description: "N: one pod for each of the name prefixes `0_` to `N-1_`."
                                  format: int64
                                  minimum: 0
                                  nullable: true
                                  type: integer
                                  x-kubernetes-validations:
                                  - rule: self >= 1 && self <= 1024
                                    messageExpression: "'is %d; choose a number from 1 to 1024'.format([self])"
                              type: object
                              x-kubernetes-validations:
                              - rule: has(self.folder) || has(self.issuer)
                                message: is empty; set one of folder, issuer
                              - rule: "!has(self.folder) || !has(self.issuer)"
                                message: has folder and issuer; keep one of them
                              - rule: "!has(self.slots) || !has(self.slot)"
                                message: slots is set too; keep one of them
                                fieldPath: .slot
                              - rule: "!has(self.keep) || !self.keep || !has(self.processedFolder)"
                                message: processedFolder is set too; either leave inputs in place or move them
                                fieldPath: .keep
                            idleBackoff:
                              description: How long to wait before looking again when there is no input.
                              properties:
                                factor:
                                  description: "Each wait is this many times the last. Default: 2."
                                  format: double
                                  type: number
                                max:
                                  description: "The longest wait. Default: 30s."
                                  type: string
                                min:
                                  description: "The first wait. Default: 1s."
                                  type: string
                              type: object
                            jobs:
                              description: The items of finished jobs. Each issuer consumes each job once, on its own account.
                              nullable: true
                              properties:
                                includeRunning:
                                  description: Read a job's batches as they are stored, as a frontier loop needs.
                                  type: boolean
                                scopeToFlowId:
                                  description: Read only the jobs of this run. With no flow id it reads every job, and warns.
                                  type: boolean
                                setItemSource:
                                  description: "Stamp the spider's canonical name on each item as `source`. Default: true."
                                  nullable: true
                                  type: boolean
                                since:
                                  description: Ignore jobs that ended before this time, such as `2026-01-31T00:00:00Z`.
                                  format: date-time
                                  nullable: true
                                  type: string
                                skipFailed:
                                  description: Leave out attempts that did not succeed. With `includeRunning`, a job is then read only once it has ended.
                                  type: boolean
                                skipRetried:
                                  description: Leave out attempts that were retried. By default every stored item is read.
                                  type: boolean
                                target:
                                  description: "Which jobs: `spider:NAME`, `canonical:NAME`, or `class:NAME` for any base class."
                                  type: string
                              required:
                              - target
                              type: object
                              x-kubernetes-validations:
                              - rule: "!(has(self.skipRetried) && self.skipRetried && has(self.includeRunning) && self.includeRunning)"
                                message: a running job may yet be retried; drop this or includeRunning
                                fieldPath: .skipRetried
                            maxInputsPerLoop:
                              description: "The most inputs that are taken before looking for new ones. Sources take turns, and the first turn rotates. Default: 1000."
                              format: int64
                              minimum: 0
                              nullable: true
                              type: integer
                            redis:
                              description: A Redis list of JSON items.
                              nullable: true
                              properties:
                                key:
                                  description: The list's key, such as `books:items`.
                                  type: string
                                maxConnections:
                                  description: "The most connections that one pod opens. Default: 16."
                                  format: int64
                                  minimum: 0
                                  nullable: true
                                  type: integer
                                protocol:
                                  description: "The RESP version, 2 or 3. Default: 2."
                                  format: int64
                                  maximum: 255
                                  minimum: 0
                                  nullable: true
                                  type: integer
                                  x-kubernetes-validations:
                                  - rule: self == 2 || self == 3
                                    message: is no RESP version; write 2 or 3
                                replicas:
                                  description: "How many pods share the list. Each dedupes on its own. Default: 1."
                                  format: int64
                                  minimum: 0
                                  nullable: true
                                  type: integer
                                  x-kubernetes-validations:
                                  - rule: self >= 1 && self <= 1024
                                    messageExpression: "'is %d; choose a number from 1 to 1024'.format([self])"
                                timeout:
                                  description: "How long to wait for a connection or a reply. Default: 30s."
                                  nullable: true
                                  type: string
                                url:
                                  description: "The server: `redis://host:6379/0`, or `rediss://` for TLS. Default: the variable `REDIS_URL`."
                                  nullable: true
                                  type: string
                                urlSecretRef:
                                  description: A Secret that holds the URL, for one with a password. A local run reads `REDIS_URL` instead.
                                  nullable: true
                                  properties:
                                    key:
                                      description: The key in the Secret's data.
                                      type: string
                                    name:
                                      description: The Secret's name.
                                      type: string
                                  required:
                                  - key
                                  - name
                                  type: object
                              type: object
                              x-kubernetes-validations:
                              - rule: has(self.key)
                                message: is missing; name the list, such as books:items
                                fieldPath: .key
                              - rule: "!has(self.url) || !has(self.urlSecretRef)"
                                message: urlSecretRef is set too; keep one of them
                                fieldPath: .url
                            source:
                              description: "The source of items that have none. Default: the issuer's name."
                              nullable: true
                              type: string
                          type: object
                          x-kubernetes-validations:
                          - rule: has(self.files) || has(self.jobs) || has(self.redis)
                            message: is empty; set one of files, jobs, redis
                          - rule: "!has(self.files) || !has(self.jobs)"
                            message: has files and jobs; keep one of them
                          - rule: "!has(self.files) || !has(self.redis)"
                            message: has files and redis; keep one of them
                          - rule: "!has(self.jobs) || !has(self.redis)"
                            message: has jobs and redis; keep one of them
                        itemId:
                          description: "A JMESPath expression for an item's id. Default: `id`."
                          nullable: true
                          type: string
                        maxMemory:
                          description: "Memory for open batches and merges. Beyond it they spill to disk. Default: 256Mi."
                          nullable: true
                          x-kubernetes-int-or-string: true
                        notify:
                          description: Whom to tell when the Issuer stalls or recovers. An issuer task has its Workflow's.
                          items:
                            description: A URL that gets a POST for each event.
                            properties:
                              body:
                                description: "JSON whose strings are templates over the default body's fields, such as `{content: \"{{ text }}\"}`."
                                x-kubernetes-preserve-unknown-fields: true
                              events:
                                description: "Any of `failed`, `stalled`, `warning`, `recovered` and `succeeded`. Default: all but `succeeded`."
                                items:
                                  enum:
                                  - failed
                                  - stalled
                                  - warning
                                  - recovered
                                  - succeeded
                                  type: string
                                nullable: true
                                type: array
                              headers:
                                description: Headers of the request, written as `env` on a container.
                                items:
                                  description: EnvVar represents an environment variable present in a Container.
                                  properties:
                                    name:
                                      description: Name of the environment variable. Must be a C_IDENTIFIER.
                                      type: string
                                    value:
                                      description: "Variable references $(VAR_NAME) are expanded using the previously defined environment variables in the container and any service environment variables. If a variable cannot be resolved, the reference in the input string will be unchanged. Double $$ are reduced to a single $, which allows for escaping the $(VAR_NAME) syntax: i.e. \"$$(VAR_NAME)\" will produce the string literal \"$(VAR_NAME)\". Escaped references will never be expanded, regardless of whether the variable exists or not. Defaults to \"\"."
                                      type: string
                                    valueFrom:
                                      description: Source for the environment variable's value. Cannot be used if value is not empty.
                                      properties:
                                        configMapKeyRef:
                                          description: Selects a key of a ConfigMap.
                                          properties:
                                            key:
                                              description: The key to select.
                                              type: string
                                            name:
                                              description: "Name of the referent. This field is effectively required, but due to backwards compatibility is allowed to be empty. Instances of this type with an empty value here are almost certainly wrong. More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names"
                                              type: string
                                            optional:
                                              description: Specify whether the ConfigMap or its key must be defined
                                              type: boolean
                                          required:
                                          - key
                                          - name
                                          type: object
                                        fieldRef:
                                          description: "Selects a field of the pod: supports metadata.name, metadata.namespace, `metadata.labels['<KEY>']`, `metadata.annotations['<KEY>']`, spec.nodeName, spec.serviceAccountName, status.hostIP, status.podIP, status.podIPs."
                                          properties:
                                            apiVersion:
                                              description: Version of the schema the FieldPath is written in terms of, defaults to "v1".
                                              type: string
                                            fieldPath:
                                              description: Path of the field to select in the specified API version.
                                              type: string
                                          required:
                                          - fieldPath
                                          type: object
                                        resourceFieldRef:
                                          description: "Selects a resource of the container: only resources limits and requests (limits.cpu, limits.memory, limits.ephemeral-storage, requests.cpu, requests.memory and requests.ephemeral-storage) are currently supported."
                                          properties:
                                            containerName:
                                              description: "Container name: required for volumes, optional for env vars"
                                              type: string
                                            divisor:
                                              description: Specifies the output format of the exposed resources, defaults to "1"
                                              nullable: true
                                              x-kubernetes-int-or-string: true
                                            resource:
                                              description: "Required: resource to select"
                                              type: string
                                          required:
                                          - resource
                                          type: object
                                        secretKeyRef:
                                          description: Selects a key of a secret in the pod's namespace
                                          properties:
                                            key:
                                              description: The key of the secret to select from.  Must be a valid secret key.
                                              type: string
                                            name:
                                              description: "Name of the referent. This field is effectively required, but due to backwards compatibility is allowed to be empty. Instances of this type with an empty value here are almost certainly wrong. More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names"
                                              type: string
                                            optional:
                                              description: Specify whether the Secret or its key must be defined
                                              type: boolean
                                          required:
                                          - key
                                          - name
                                          type: object
                                      type: object
                                  required:
                                  - name
                                  type: object
                                type: array
                              url:
                                description: The URL, where it is no secret.
                                nullable: true
                                type: string
                              urlSecretRef:
                                description: The Secret that holds the URL. A local run reads `NOTIFY_URL_NAME_KEY`.
                                nullable: true
                                properties:
                                  key:
                                    description: The key in the Secret's data.
                                    type: string
                                  name:
                                    description: The Secret's name.
                                    type: string
                                required:
                                - key
                                - name
                                type: object
                            type: object
                          type: array
                        output:
                          description: Where and how batches are written. It may be left out where there are `seeds`.
                          nullable: true
                          properties:
                            columns:
                              description: "For CSV and Parquet: the fields to write, in order. Each is a name or a dotted path."
                              items:
                                type: string
                              nullable: true
                              type: array
                            csv:
                              description: "For CSV: the delimiter and the byte-order mark."
                              nullable: true
                              properties:
                                bom:
                                  description: Start each file with a byte-order mark, without which Excel misreads accents.
                                  type: boolean
                                delimiter:
                                  description: "One character, such as `;` or a tab. Default: a comma."
                                  nullable: true
                                  type: string
                              type: object
                            fileName:
                              description: "A template for a batch's name, over `slot`, `source`, `time`, `input_slot`, `flow_id`, a task's `run` and `job` (`key`, `spider`, `args`). It may hold `/`. Default: `[SLOT_][SOURCE_]TIME[_INPUTSLOT].FORMAT`."
                              nullable: true
                              type: string
                            fileSize:
                              description: "Items in a batch, unless a flush cuts it short. Default: 10000."
                              format: int64
                              minimum: 0
                              type: integer
                              x-kubernetes-validations:
                              - rule: self >= 1 && self <= 4294967295
                                messageExpression: "'is %d; choose a number from 1 to 4294967295'.format([self])"
                            flushOnEachInput:
                              description: Flush the partial batches at the end of each input.
                              type: boolean
                            flushWhenSourceStopped:
                              description: "Flush a source's partial batch once it has had no running job and no input for this long. Default: 1m."
                              type: string
                            folder:
                              description: The folder, relative to the output's storage. Required.
                              type: string
                            format:
                              description: "`jl.gz`, `jl`, `jl.zst`, `json`, `csv`, `csv.gz` or `parquet`. Default: `jl.gz`."
                              enum:
                              - jl.gz
                              - jl
                              - jl.zst
                              - json
                              - csv
                              - csv.gz
                              - parquet
                              type: string
                            headers:
                              additionalProperties:
                                type: string
                              description: "By column: its name in the file. Default: the column itself."
                              type: object
                            manifest:
                              description: A template for the path, relative to `folder`, of a file that lists the run's batches and appears after them.
                              nullable: true
                              type: string
                            maxWait:
                              description: Flush any partial batch at this age.
                              nullable: true
                              type: string
                            parallelOutputs:
                              description: "How many slots the items are spread over, by the MD5 of `routeBy`. Default: 1."
                              format: int64
                              minimum: 0
                              type: integer
                              x-kubernetes-validations:
                              - rule: self >= 1 && self <= 1024
                                messageExpression: "'is %d; choose a number from 1 to 1024'.format([self])"
                            publish:
                              description: "`asReady`, or in an issuer task `atEnd`: nothing takes effect until every part has drained and the checks have passed. Default: `asReady`, unless `checks`, `changes`, `manifest` or `writeEmpty` is set."
                              enum:
                              - asReady
                              - atEnd
                              type: string
                            routeBy:
                              description: "A JMESPath expression for the value that picks an item's slot. Default: `id`, the value of `itemId`."
                              type: string
                            separateBySource:
                              description: "Keep each source in batches of its own. Default: true."
                              type: boolean
                            slot:
                              description: One fixed slot for every item.
                              nullable: true
                              x-kubernetes-int-or-string: true
                            stamp:
                              description: "The fields that the issuer writes into each item; `[]` for a customer's file. Default: `[id, input_source, source]`."
                              items:
                                enum:
                                - id
                                - input_source
                                - source
                                type: string
                              type: array
                            storage:
                              description: "Deliver to another bucket or account. Default: the issuer's `storage`."
                              nullable: true
                              properties:
                                endpoint:
                                  description: The address of an S3-compatible store, such as `http://minio:9000`. Leave it out for AWS.
                                  nullable: true
                                  type: string
                                  x-kubernetes-validations:
                                  - rule: self.startsWith('http://') || self.startsWith('https://')
                                    messageExpression: "'\"%s\" has no scheme; start it with https:// or http://'.format([self])"
                                region:
                                  description: "The bucket's region. Default: `AWS_REGION`, else `us-east-1`."
                                  nullable: true
                                  type: string
                                secretRef:
                                  description: A Secret with `AWS_ACCESS_KEY_ID` and `AWS_SECRET_ACCESS_KEY`. Without it the AWS SDK's usual chain applies.
                                  nullable: true
                                  properties:
                                    name:
                                      description: The Secret's name.
                                      type: string
                                  required:
                                  - name
                                  type: object
                                url:
                                  description: "`s3://bucket/prefix`, or a folder in a local run. Every folder in the spec is relative to it."
                                  type: string
                              required:
                              - url
                              type: object
                            types:
                              additionalProperties:
                                type: string
                              description: "For Parquet, by column: `string`, `bool`, `int64`, `double`, `decimal(P,S)`, `date`, `timestamp`, `json` or `list<T>`. An item that does not fit is set aside. Default: `string`."
                              type: object
                            whenInDoubt:
                              description: "What to do when nothing proves whether a batch appeared: `stall` until `sluice publish` says, `resend` it under the same name, which may double it, or `skip` it, which may lose it. Default: `stall`, or `resend` with a manifest."
                              enum:
                              - stall
                              - resend
                              - skip
                              type: string
                            writeEmpty:
                              description: Write one empty batch for a run with no items.
                              type: boolean
                          type: object
                          x-kubernetes-validations:
                          - rule: has(self.folder)
                            message: names no folder; write one under storage.url, such as items
                            fieldPath: .folder
                          - rule: "!has(self.slot) || !has(self.parallelOutputs) || self.parallelOutputs == 1"
                            message: parallelOutputs is set too; choose one fixed slot or several
                            fieldPath: .slot
                          - rule: "!(has(self.format) && self.format in ['csv', 'csv.gz', 'parquet']) || has(self.columns) && size(self.columns) > 0"
                            message: is missing; list the fields that the file has
                            fieldPath: .columns
                          - rule: has(self.format) && self.format in ['csv', 'csv.gz', 'parquet'] || !has(self.columns)
                            message: only CSV and Parquet have columns; set format, or drop this
                            fieldPath: .columns
                        pod:
                          description: A partial pod template (`metadata` and `spec`), merged over each generated pod.
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        rejects:
                          description: Where bad lines, items and files are set aside.
                          properties:
                            folder:
                              description: "The folder, relative to `storage.url`. Default: `rejected/NAME`."
                              nullable: true
                              type: string
                            stopAfter:
                              description: "When this many well-formed items in a row lack an id or fail in a step, the issuer stalls and the inputs stay. Default: 100."
                              format: int64
                              minimum: 0
                              type: integer
                              x-kubernetes-validations:
                              - rule: self >= 1 && self <= 4294967295
                                messageExpression: "'is %d; choose a number from 1 to 4294967295'.format([self])"
                          type: object
                        resources:
                          description: Requests and limits of each pod, as on a container. The number of threads follows the CPU limit.
                          nullable: true
                          properties:
                            claims:
                              description: "Claims lists the names of resources, defined in spec.resourceClaims, that are used by this container.\n\nThis is an alpha field and requires enabling the DynamicResourceAllocation feature gate.\n\nThis field is immutable. It can only be set for containers."
                              items:
                                description: ResourceClaim references one entry in PodSpec.ResourceClaims.
                                properties:
                                  name:
                                    description: Name must match the name of one entry in pod.spec.resourceClaims of the Pod where this field is used. It makes that resource available inside a container.
                                    type: string
                                  request:
                                    description: Request is the name chosen for a request in the referenced claim. If empty, everything from the claim is made available, otherwise only the result of this request.
                                    type: string
                                required:
                                - name
                                type: object
                              type: array
                            limits:
                              additionalProperties:
                                x-kubernetes-preserve-unknown-fields: true
                              description: "Limits describes the maximum amount of compute resources allowed. More info: https://kubernetes.io/docs/concepts/configuration/manage-resources-containers/"
                              type: object
                            requests:
                              additionalProperties:
                                x-kubernetes-preserve-unknown-fields: true
                              description: "Requests describes the minimum amount of compute resources required. If Requests is omitted for a container, it defaults to Limits if that is explicitly specified, otherwise to an implementation-defined value. Requests cannot exceed Limits. More info: https://kubernetes.io/docs/concepts/configuration/manage-resources-containers/"
                              type: object
                          type: object
                        seeds:
                          description: Side outputs to a crawl frontier, taken from each record before it is exploded.
                          items:
                            description: URLs that are sent back to a crawl.
                            properties:
                              dedupe:
                                description: "Send a seed to a key once, remembered as ids are, so that pages which link to each other end. Default: true."
                                nullable: true
                                type: boolean
                              from:
                                description: "What `select` sees: each `record` as it was read, or each `item` after the steps. Default: record."
                                enum:
                                - record
                                - item
                                type: string
                              redis:
                                description: Where the seeds are pushed, at least once each.
                                properties:
                                  key:
                                    description: A template over `source`, such as `{{ source }}:start_urls`.
                                    type: string
                                  maxConnections:
                                    description: "The most connections that one pod opens. Default: 16."
                                    format: int64
                                    minimum: 0
                                    nullable: true
                                    type: integer
                                  protocol:
                                    description: "The RESP version, 2 or 3. Default: 2."
                                    format: int64
                                    maximum: 255
                                    minimum: 0
                                    nullable: true
                                    type: integer
                                  timeout:
                                    description: "How long to wait for a connection or a reply. Default: 30s."
                                    nullable: true
                                    type: string
                                  type:
                                    description: "The key's type: `list`, `set` or `zset`. Default: `list`."
                                    enum:
                                    - list
                                    - set
                                    - zset
                                    type: string
                                  url:
                                    description: "The server: `redis://host:6379/0`, or `rediss://` for TLS. Default: the variable `REDIS_URL`."
                                    nullable: true
                                    type: string
                                  urlSecretRef:
                                    description: A Secret that holds the URL, for one with a password. A local run reads `REDIS_URL` instead.
                                    nullable: true
                                    properties:
                                      key:
                                        description: The key in the Secret's data.
                                        type: string
                                      name:
                                        description: The Secret's name.
                                        type: string
                                    required:
                                    - key
                                    - name
                                    type: object
                                type: object
                              select:
                                description: A JMESPath expression that gives URLs, or objects with `url`, `meta`, `method` and form fields.
                                type: string
                            required:
                            - redis
                            - select
                            type: object
                          type: array
                        stateName:
                          description: "Names the stored state: consumed inputs, partial batches and ids. Default: the Issuer's name; in a Workflow, the (Cron)Workflow's and the task's."
                          nullable: true
                          type: string
                        steps:
                          description: What is done to each item, in order, before its id is taken.
                          items:
                            description: Exactly one of `filter`, `set`, `remove`, `validate`, `pipelet` and `merge`.
                            properties:
                              filter:
                                description: A JMESPath expression. Items for which it is true are kept.
                                nullable: true
                                type: string
                              merge:
                                description: Accumulates one input, and issues one item for each group at its end.
                                nullable: true
                                properties:
                                  by:
                                    description: A JMESPath expression for the group's key. An item with none is rejected.
                                    type: string
                                  fields:
                                    additionalProperties:
                                      enum:
                                      - first
                                      - last
                                      - sum
                                      - min
                                      - max
                                      - count
                                      - collect
                                      - union
                                      type: string
                                    description: "How each field is merged: `first` (the default), `last`, `sum`, `min`, `max`, `count`, `collect` or `union`. Each skips missing and null values."
                                    type: object
                                required:
                                - by
                                type: object
                              pipelet:
                                description: Your own code.
                                nullable: true
                                properties:
                                  batchSize:
                                    description: "The most items in one call of `consume_multiple`. Default: 100."
                                    format: int64
                                    minimum: 0
                                    type: integer
                                  command:
                                    description: A program in any language that speaks the pipelet line protocol.
                                    items:
                                      type: string
                                    nullable: true
                                    type: array
                                  config:
                                    description: The pipelet's config. It is checked against `getArguments()`, whose defaults are filled in.
                                    type: object
                                    x-kubernetes-preserve-unknown-fields: true
                                  files:
                                    description: "The root of `self.files`: a path in the image or an `s3://` URL. Default: the pipelet's folder."
                                    nullable: true
                                    type: string
                                  onError:
                                    description: "What becomes of an item that is out of tries: `reject` sets it aside, `stall` stops the issuer. Default: `reject`."
                                    enum:
                                    - reject
                                    - stall
                                    type: string
                                  python:
                                    description: A `PipeletV1` class, as `module:Class` or `path/to/file.py`.
                                    nullable: true
                                    type: string
                                  retries:
                                    description: "More tries for an item whose call raised, timed out or killed its process. Default: 2."
                                    format: int64
                                    minimum: 0
                                    type: integer
                                  secrets:
                                    additionalProperties:
                                      description: One value of a Secret in the same namespace.
                                      properties:
                                        key:
                                          description: The key in the Secret's data.
                                          type: string
                                        name:
                                          description: The Secret's name.
                                          type: string
                                      required:
                                      - key
                                      - name
                                      type: object
                                    description: Config values from Secrets. A local run reads the variable of the same name in capitals.
                                    type: object
                                  threads:
                                    description: "Threads in each process, for blocking calls. Default: 1."
                                    format: int64
                                    minimum: 0
                                    type: integer
                                  timeout:
                                    description: "The time allowed for one call. Default: 60s."
                                    type: string
                                  workers:
                                    description: "Processes. Default: 1."
                                    format: int64
                                    minimum: 0
                                    type: integer
                                type: object
                                x-kubernetes-validations:
                                - rule: has(self.python) || has(self.command)
                                  message: is empty; set one of python, command
                                - rule: "!has(self.python) || !has(self.command)"
                                  message: has python and command; keep one of them
                              remove:
                                description: Fields to drop.
                                items:
                                  type: string
                                nullable: true
                                type: array
                              set:
                                additionalProperties:
                                  type: string
                                description: Fields to write, each with a JMESPath expression over the item as it was before this step.
                                nullable: true
                                type: object
                              validate:
                                description: A JSON Schema. Items that break it are set aside.
                                nullable: true
                                properties:
                                  file:
                                    description: The path of a JSON file in the image that holds the schema.
                                    nullable: true
                                    type: string
                                  schema:
                                    description: The schema itself. Its draft is 2020-12, unless `$schema` names another.
                                    type: object
                                    x-kubernetes-preserve-unknown-fields: true
                                type: object
                                x-kubernetes-validations:
                                - rule: has(self.schema) || has(self.file)
                                  message: is empty; set one of schema, file
                                - rule: "!has(self.schema) || !has(self.file)"
                                  message: has schema and file; keep one of them
                            type: object
                            x-kubernetes-validations:
                            - rule: has(self.filter) || has(self.set) || has(self.remove) || has(self.validate) || has(self.pipelet) || has(self.merge)
                              message: is empty; set one of filter, set, remove, validate, pipelet, merge
                            - rule: "!has(self.filter) || !has(self.set)"
                              message: has filter and set; keep one of them
                            - rule: "!has(self.filter) || !has(self.remove)"
                              message: has filter and remove; keep one of them
                            - rule: "!has(self.filter) || !has(self.validate)"
                              message: has filter and validate; keep one of them
                            - rule: "!has(self.filter) || !has(self.pipelet)"
                              message: has filter and pipelet; keep one of them
                            - rule: "!has(self.filter) || !has(self.merge)"
                              message: has filter and merge; keep one of them
                            - rule: "!has(self.set) || !has(self.remove)"
                              message: has set and remove; keep one of them
                            - rule: "!has(self.set) || !has(self.validate)"
                              message: has set and validate; keep one of them
                            - rule: "!has(self.set) || !has(self.pipelet)"
                              message: has set and pipelet; keep one of them
                            - rule: "!has(self.set) || !has(self.merge)"
                              message: has set and merge; keep one of them
                            - rule: "!has(self.remove) || !has(self.validate)"
                              message: has remove and validate; keep one of them
                            - rule: "!has(self.remove) || !has(self.pipelet)"
                              message: has remove and pipelet; keep one of them
                            - rule: "!has(self.remove) || !has(self.merge)"
                              message: has remove and merge; keep one of them
                            - rule: "!has(self.validate) || !has(self.pipelet)"
                              message: has validate and pipelet; keep one of them
                            - rule: "!has(self.validate) || !has(self.merge)"
                              message: has validate and merge; keep one of them
                            - rule: "!has(self.pipelet) || !has(self.merge)"
                              message: has pipelet and merge; keep one of them
                          type: array
                          maxItems: 100
                        storage:
                          description: "Where inputs, batches and state are. Default: the chart's `storage`, or `--storage` in a local run."
                          nullable: true
                          properties:
                            endpoint:
                              description: The address of an S3-compatible store, such as `http://minio:9000`. Leave it out for AWS.
                              nullable: true
                              type: string
                              x-kubernetes-validations:
                              - rule: self.startsWith('http://') || self.startsWith('https://')
                                messageExpression: "'\"%s\" has no scheme; start it with https:// or http://'.format([self])"
                            region:
                              description: "The bucket's region. Default: `AWS_REGION`, else `us-east-1`."
                              nullable: true
                              type: string
                            secretRef:
                              description: A Secret with `AWS_ACCESS_KEY_ID` and `AWS_SECRET_ACCESS_KEY`. Without it the AWS SDK's usual chain applies.
                              nullable: true
                              properties:
                                name:
                                  description: The Secret's name.
                                  type: string
                              required:
                              - name
                              type: object
                            url:
                              description: "`s3://bucket/prefix`, or a folder in a local run. Every folder in the spec is relative to it."
                              type: string
                          required:
                          - url
                          type: object
                        suspend:
                          description: Stop the pods gracefully until this is false again. Partial batches are kept.
                          type: boolean
                      required:
                      - input
                      type: object
                      x-kubernetes-validations:
                      - rule: has(self.output) || has(self.seeds) && size(self.seeds) > 0
                        message: is missing; add output.folder, or seeds
                        fieldPath: .output
                    name:
                      description: "Unique in the Workflow: letters, digits, `-` and `_`, and not `retry`."
                      type: string
                      maxLength: 253
                      x-kubernetes-validations:
                      - rule: self.matches('^[A-Za-z0-9_-]{1,63}$')
                        message: is not a plain name; use 1 to 63 letters, digits, - and _
                      - rule: self != 'retry'
                        message: is the word that retries a part in a route; choose another name
                    next:
                      description: "The default route: the tasks that this one activates when it ends well."
                      items:
                        type: string
                      type: array
                    onFinish:
                      additionalProperties:
                        items:
                          type: string
                        type: array
                      description: Routes by outcome. `retry` in a route retries the part, and the key `failed` catches every failure.
                      type: object
                    parallelism:
                      description: "The most parts that run at once. Default: all."
                      format: int64
                      minimum: 0
                      nullable: true
                      type: integer
                      x-kubernetes-validations:
                      - rule: self >= 1 && self <= 4294967295
                        messageExpression: "'is %d; choose a number from 1 to 4294967295'.format([self])"
                    persist:
                      description: Folders under the working folder, such as `.scrapy`. A job starts with what the last run that succeeded left in them. A local run leaves them alone.
                      items:
                        type: string
                      type: array
                    pod:
                      description: A partial pod template, merged over the Workflow's.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    requires:
                      description: Alternative sets of semaphore amounts. The task takes the first set that is free, and each of its N parts holds 1/N.
                      items:
                        additionalProperties:
                          format: int64
                          minimum: 0
                          type: integer
                        type: object
                      type: array
                    resources:
                      description: Replaces the Workflow's `resources`.
                      nullable: true
                      properties:
                        claims:
                          description: "Claims lists the names of resources, defined in spec.resourceClaims, that are used by this container.\n\nThis is an alpha field and requires enabling the DynamicResourceAllocation feature gate.\n\nThis field is immutable. It can only be set for containers."
                          items:
                            description: ResourceClaim references one entry in PodSpec.ResourceClaims.
                            properties:
                              name:
                                description: Name must match the name of one entry in pod.spec.resourceClaims of the Pod where this field is used. It makes that resource available inside a container.
                                type: string
                              request:
                                description: Request is the name chosen for a request in the referenced claim. If empty, everything from the claim is made available, otherwise only the result of this request.
                                type: string
                            required:
                            - name
                            type: object
                          type: array
                        limits:
                          additionalProperties:
                            x-kubernetes-preserve-unknown-fields: true
                          description: "Limits describes the maximum amount of compute resources allowed. More info: https://kubernetes.io/docs/concepts/configuration/manage-resources-containers/"
                          type: object
                        requests:
                          additionalProperties:
                            x-kubernetes-preserve-unknown-fields: true
                          description: "Requests describes the minimum amount of compute resources required. If Requests is omitted for a container, it defaults to Limits if that is explicitly specified, otherwise to an implementation-defined value. Requests cannot exceed Limits. More info: https://kubernetes.io/docs/concepts/configuration/manage-resources-containers/"
                          type: object
                      type: object
                    retries:
                      description: "How often each part may be retried. Default: 1."
                      format: int64
                      minimum: 0
                      nullable: true
                      type: integer
                      x-kubernetes-validations:
                      - rule: self >= 0 && self <= 1000
                        messageExpression: "'is %d; choose a number from 0 to 1000'.format([self])"
                    retryArgs:
                      description: Arguments appended on a retry in place of `initArgs`, when there are any.
                      items:
                        type: string
                      type: array
                    retryBackoff:
                      description: "The wait before a part's first retry. It doubles with each retry. Default: 0s."
                      type: string
                    spider:
                      description: A Scrapy spider of the project in the image.
                      nullable: true
                      properties:
                        args:
                          description: Spider arguments (`-a`). Values are templates.
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        argsFromInput:
                          description: "With `input.perPart: 1`: the item's fields are spider arguments, which `args` overrides."
                          type: boolean
                        canonicalName:
                          description: "The name that related spiders share. Default: the spider's `canonical_name` attribute, else its name."
                          nullable: true
                          type: string
                        each:
                          description: One job for each map of arguments, from a list or a template that renders one. Equal maps run once.
                          x-kubernetes-preserve-unknown-fields: true
                        name:
                          description: The spider's name, as `scrapy crawl` takes it.
                          type: string
                        redis:
                          description: Turns on scrapy-redis's scheduler and dupefilter, with keys of this run's own.
                          nullable: true
                          properties:
                            idleBackoff:
                              description: How often an idle replica looks for work.
                              nullable: true
                              properties:
                                factor:
                                  description: "Each wait is this many times the last. Default: 2."
                                  format: double
                                  type: number
                                max:
                                  description: "The longest wait. It is cut to a quarter of `idleTimeout`. Default: 1s."
                                  type: string
                                min:
                                  description: "The first wait. Default: 100ms."
                                  type: string
                              type: object
                            idleTimeout:
                              description: "The task ends when every replica has been idle for this long. Default: 30s."
                              nullable: true
                              type: string
                            maxConnections:
                              description: "The most connections that one pod opens. Default: 16."
                              format: int64
                              minimum: 0
                              nullable: true
                              type: integer
                            protocol:
                              description: "The RESP version, 2 or 3. Default: 2."
                              format: int64
                              maximum: 255
                              minimum: 0
                              nullable: true
                              type: integer
                              x-kubernetes-validations:
                              - rule: self == 2 || self == 3
                                message: is no RESP version; write 2 or 3
                            startUrls:
                              description: URLs that are pushed to the spider's queue once a run.
                              items:
                                type: string
                              type: array
                            timeout:
                              description: "How long to wait for a connection or a reply. Default: 30s."
                              nullable: true
                              type: string
                            url:
                              description: "The server: `redis://host:6379/0`, or `rediss://` for TLS. Default: the variable `REDIS_URL`."
                              nullable: true
                              type: string
                            urlSecretRef:
                              description: A Secret that holds the URL, for one with a password. A local run reads `REDIS_URL` instead.
                              nullable: true
                              properties:
                                key:
                                  description: The key in the Secret's data.
                                  type: string
                                name:
                                  description: The Secret's name.
                                  type: string
                              required:
                              - key
                              - name
                              type: object
                          type: object
                          x-kubernetes-validations:
                          - rule: "!has(self.url) || !has(self.urlSecretRef)"
                            message: urlSecretRef is set too; keep one of them
                            fieldPath: .url
                        replicas:
                          description: "With `redis`: how many pods share the queue. Default: 1."
                          format: int64
                          minimum: 0
                          nullable: true
                          type: integer
                          x-kubernetes-validations:
                          - rule: self >= 1 && self <= 1024
                            messageExpression: "'is %d; choose a number from 1 to 1024'.format([self])"
                        settings:
                          description: Scrapy settings (`-s`). Values are templates.
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        startUrl:
                          description: "With `input`: a JMESPath expression that gives each item's URL. These are the start requests, each with its item in `meta[\"input\"]`."
                          nullable: true
                          type: string
                      required:
                      - name
                      type: object
                      x-kubernetes-validations:
                      - rule: has(self.redis) || !has(self.replicas) || self.replicas <= 1
                        message: each replica would crawl everything; add redis for a shared queue, or use each
                        fieldPath: .replicas
                    stallTimeout:
                      description: Stop a job that makes no progress for this long, with the outcome `cancelled (stalled)`.
                      nullable: true
                      type: string
                    tags:
                      description: Tags of this task's job records, beside the Workflow's.
                      items:
                        type: string
                      type: array
                    timeout:
                      description: The time allowed for each attempt, pending time included.
                      nullable: true
                      type: string
                    tolerateFailedParts:
                      description: "How many parts may fail for good before the task has failed. Default: 0."
                      format: int64
                      minimum: 0
                      type: integer
                    uses:
                      additionalProperties:
                        format: int64
                        minimum: 0
                        type: integer
                      description: How much of each of the Workflow's `pools` each running part holds.
                      type: object
                    waitFor:
                      description: Tasks that must be over, or unable to run, before this one starts. It activates nothing.
                      items:
                        type: string
                      type: array
                    waitTime:
                      description: "A delay from the moment the task is activated. Default: 0s."
                      type: string
                    workingDir:
                      description: "The folder in which the spider or the command runs, for a project in a subfolder. Default: the image's, or where `sluice run` was started."
                      nullable: true
                      type: string
                  required:
                  - name
                  type: object
                  x-kubernetes-validations:
                  - rule: has(self.command) || has(self.spider) || has(self.issuer)
                    message: has nothing to run; set one of command, spider and issuer
                  - rule: "!has(self.command) || !has(self.spider)"
                    message: has command and spider; keep one of them
                  - rule: "!has(self.command) || !has(self.issuer)"
                    message: has command and issuer; keep one of them
                  - rule: "!has(self.spider) || !has(self.issuer)"
                    message: has spider and issuer; keep one of them
                  - rule: "!has(self.issuer) || !has(self.initArgs) || size(self.initArgs) == 0"
                    message: an issuer takes no arguments; drop this
                    fieldPath: .initArgs
                  - rule: "!has(self.issuer) || !has(self.retryArgs) || size(self.retryArgs) == 0"
                    message: an issuer takes no arguments; drop this
                    fieldPath: .retryArgs
                type: array
                maxItems: 2000
                x-kubernetes-validations:
                - rule: size(self) > 0
                  message: is empty; add a task
              timeout:
                description: The time allowed for the whole run.
                nullable: true
                type: string
              ttlSecondsAfterFinished:
                description: "The operator deletes the Workflow this many seconds after it has ended. A GitOps tool would then run it again. Default: keep it."
                format: int64
                minimum: 0
                nullable: true
                type: integer
            required:
            - tasks
            type: object
          status:
            description: What has happened in the run so far.
            nullable: true
            properties:
              cannotStart:
                description: The first task whose job cannot start, as for a wrong image, a missing Secret or a quota. `message` has the cause.
                nullable: true
                properties:
                  since:
                    description: Since when some job of the run has been unable to start.
                    format: date-time
                    type: string
                  task:
                    description: Its task.
                    type: string
                required:
                - since
                - task
                type: object
              conditions:
                description: "`Ready`, `Reconciling`, `Stalled` and `Succeeded`."
                items:
                  description: Condition contains details for one aspect of the current state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: lastTransitionTime is the last time the condition transitioned from one status to another. This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: message is a human readable message indicating details about the transition. This may be an empty string.
                      type: string
                    observedGeneration:
                      description: observedGeneration represents the .metadata.generation that the condition was set based upon. For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date with respect to the current state of the instance.
                      format: int64
                      type: integer
                    reason:
                      description: reason contains a programmatic identifier indicating the reason for the condition's last transition. Producers of specific condition types may define expected values and meanings for this field, and whether the values are considered a guaranteed API. The value should be a CamelCase string. This field may not be empty.
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
              finished:
                description: When the run ended.
                format: date-time
                nullable: true
                type: string
              flowId:
                description: "The run's flow id: the spec's, or a generated one."
                type: string
              followsSchedule:
                description: A job could not start, so the run now takes its images, variables, resources, Secrets and `pod` from its CronWorkflow.
                type: boolean
              hooks:
                description: The `onFailure` job of each task that failed, named `TASK.onFailure`.
                items:
                  description: One task. Each of its parts is queued, running, failed or succeeded.
                  properties:
                    activated:
                      description: When the task was activated. `waitTime` counts from here.
                      format: date-time
                      nullable: true
                      type: string
                    attempts:
                      description: How many attempts its parts have started, in all.
                      format: int64
                      minimum: 0
                      type: integer
                    counts:
                      description: What an issuer task's attempts committed.
                      nullable: true
                      properties:
                        batches:
                          description: Batches written.
                          format: int64
                          minimum: 0
                          type: integer
                        changed:
                          description: "With `changes`: items that differ from the remembered one."
                          format: int64
                          minimum: 0
                          type: integer
                        created:
                          description: Items beyond the first that an explode or a pipelet made of one.
                          format: int64
                          minimum: 0
                          type: integer
                        duplicates:
                          description: Items whose id had been issued.
                          format: int64
                          minimum: 0
                          type: integer
                        filtered:
                          description: Items that a filter, a pipelet or `changes.emit` dropped, and records that exploded to none.
                          format: int64
                          minimum: 0
                          type: integer
                        gone:
                          description: "With `changes`: remembered items that were declared gone. They count as `created` too."
                          format: int64
                          minimum: 0
                          type: integer
                        inputs:
                          description: Inputs consumed.
                          format: int64
                          minimum: 0
                          type: integer
                        issued:
                          description: Items that were put in a batch.
                          format: int64
                          minimum: 0
                          type: integer
                        merged:
                          description: Items that were merged into another.
                          format: int64
                          minimum: 0
                          type: integer
                        new:
                          description: "With `changes`: items whose id was not remembered."
                          format: int64
                          minimum: 0
                          type: integer
                        read:
                          description: Records read from inputs, bad lines included.
                          format: int64
                          minimum: 0
                          type: integer
                        rejected:
                          description: Lines and items that were set aside.
                          format: int64
                          minimum: 0
                          type: integer
                        rejectedInputs:
                          description: Inputs that could not be read to their end, and were set aside whole.
                          format: int64
                          minimum: 0
                          type: integer
                        seeds:
                          description: Seeds sent to a frontier.
                          format: int64
                          minimum: 0
                          type: integer
                        unchanged:
                          description: "With `changes`: items that equal the remembered one."
                          format: int64
                          minimum: 0
                          type: integer
                        vanishedInputs:
                          description: Inputs that were deleted or overwritten between being listed and being read.
                          format: int64
                          minimum: 0
                          type: integer
                      type: object
                    dropAccepted:
                      description: "`sluice accept` has overruled a drop here, which waives those of the run's other tasks."
                      type: boolean
                    endOrder:
                      description: Its place in the order in which tasks ended, from 1.
                      format: int64
                      minimum: 0
                      type: integer
                    failed:
                      description: The parts that have failed for good, as ranges such as `0-4,7`.
                      type: string
                    failedChecks:
                      description: Those of them that ended on a failed check, which `sluice accept` can overrule.
                      items:
                        description: Parts that failed a check in the same attempt.
                        properties:
                          attempt:
                            description: The attempt's number, from 1.
                            format: int64
                            minimum: 0
                            type: integer
                          parts:
                            description: The parts, as ranges such as `0-4,7`.
                            type: string
                        type: object
                      type: array
                    failedItems:
                      description: Those of them that are of attempts that did not succeed.
                      format: int64
                      minimum: 0
                      type: integer
                    finished:
                      description: When its last part ended.
                      format: date-time
                      nullable: true
                      type: string
                    held:
                      description: The sets of `requires` that its running attempts took, as they were then.
                      items:
                        additionalProperties:
                          format: int64
                          minimum: 0
                          type: integer
                        type: object
                      type: array
                    highestAttempt:
                      description: The highest attempt that any part has reached.
                      format: int64
                      minimum: 0
                      type: integer
                    incomplete:
                      description: Why a part that succeeded may have missed items.
                      nullable: true
                      type: string
                    items:
                      description: Items that its attempts stored.
                      format: int64
                      minimum: 0
                      type: integer
                    lowestFailure:
                      description: How the lowest part that failed for good ended.
                      nullable: true
                      properties:
                        attempt:
                          description: The attempt's number, from 1.
                          format: int64
                          minimum: 0
                          type: integer
                        message:
                          description: Why it failed.
                          nullable: true
                          type: string
                        outcome:
                          description: Its outcome.
                          type: string
                        outputs:
                          description: What it wrote to `SLUICE_OUTPUTS_FILE`.
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        part:
                          description: The part's number, from 0.
                          format: int64
                          minimum: 0
                          type: integer
                      required:
                      - attempt
                      - outcome
                      - part
                      type: object
                    lowestSuccess:
                      description: How the lowest successful part ended.
                      nullable: true
                      properties:
                        attempt:
                          description: The attempt's number, from 1.
                          format: int64
                          minimum: 0
                          type: integer
                        message:
                          description: Why it failed.
                          nullable: true
                          type: string
                        outcome:
                          description: Its outcome.
                          type: string
                        outputs:
                          description: What it wrote to `SLUICE_OUTPUTS_FILE`.
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        part:
                          description: The part's number, from 0.
                          format: int64
                          minimum: 0
                          type: integer
                      required:
                      - attempt
                      - outcome
                      - part
                      type: object
                    message:
                      description: Why the task failed; before it ends, why its last failed or lost attempt did.
                      nullable: true
                      type: string
                    name:
                      description: The task's name.
                      type: string
                    outcome:
                      description: The outcome of a task that has ended.
                      nullable: true
                      type: string
                    parts:
                      description: How many parts it has, once its template has been rendered.
                      format: int64
                      minimum: 0
                      nullable: true
                      type: integer
                    pass:
                      description: Its pass, from 0. It rises when `--from-task` reruns the task.
                      format: int64
                      minimum: 0
                      type: integer
                    phase:
                      description: "`Pending` (no route has activated it yet), `Waiting`, `Running`, `Succeeded`, `Failed`, `Cancelled`, `Skipped` (in `skip`, or no route leads to it) or `Blocked` (by an unhandled failure)."
                      enum:
                      - Pending
                      - Waiting
                      - Running
                      - Succeeded
                      - Failed
                      - Cancelled
                      - Skipped
                      - Blocked
                      type: string
                    queued:
                      description: The parts that wait for their next attempt.
                      items:
                        description: Parts with the same history that wait for their next attempt.
                        properties:
                          accepts:
                            description: The attempt whose failed check `sluice accept` has overruled.
                            format: int64
                            minimum: 0
                            type: integer
                          earlier:
                            description: Attempt numbers that were used before the last `sluice retry`.
                            format: int64
                            minimum: 0
                            type: integer
                          lost:
                            description: Attempts that were lost to an eviction, a lost node or a deleted pod. They spend no retry.
                            format: int64
                            minimum: 0
                            type: integer
                          notBefore:
                            description: The end of their retry backoff.
                            format: date-time
                            nullable: true
                            type: string
                          parts:
                            description: The parts, as ranges such as `0-4,7`.
                            type: string
                          retries:
                            description: Retries spent.
                            format: int64
                            minimum: 0
                            type: integer
                        type: object
                      type: array
                    running:
                      description: The attempts that have started and not ended.
                      items:
                        description: One running attempt of one part.
                        properties:
                          accepts:
                            description: The attempt whose failed check `sluice accept` has overruled.
                            format: int64
                            minimum: 0
                            type: integer
                          earlier:
                            description: Attempt numbers that were used before the last `sluice retry`.
                            format: int64
                            minimum: 0
                            type: integer
                          holds:
                            description: Which of the task's `held` sets it has a share of, from 0.
                            format: int64
                            minimum: 0
                            nullable: true
                            type: integer
                          lost:
                            description: Attempts that were lost to an eviction, a lost node or a deleted pod. They spend no retry.
                            format: int64
                            minimum: 0
                            type: integer
                          overdue:
                            description: It is past its `timeout`, and is being stopped.
                            type: boolean
                          part:
                            description: The part's number, from 0.
                            format: int64
                            minimum: 0
                            type: integer
                          refused:
                            description: It has no pod yet, because a quota or a policy refused one.
                            type: boolean
                          retries:
                            description: Retries spent.
                            format: int64
                            minimum: 0
                            type: integer
                          started:
                            description: When it started. `timeout` counts from here.
                            format: date-time
                            type: string
                        required:
                        - part
                        - started
                        type: object
                      type: array
                    sees:
                      description: Its templates see the tasks up to this `endOrder`, so that they always render the same.
                      format: int64
                      minimum: 0
                      type: integer
                    started:
                      description: When its first attempt started.
                      format: date-time
                      nullable: true
                      type: string
                    stopped:
                      description: The attempts that were stopped from outside, and why. Their jobs cannot tell, and record `shutdown`.
                      items:
                        description: Parts whose attempt of the same number was stopped for the same reason.
                        properties:
                          attempt:
                            description: The attempt's number, from 1.
                            format: int64
                            minimum: 0
                            type: integer
                          outcome:
                            description: "`timeout`, `cancelled` or `lost`."
                            type: string
                          parts:
                            description: The parts, as ranges such as `0-4,7`.
                            type: string
                        required:
                        - attempt
                        - outcome
                        - parts
                        type: object
                      type: array
                    succeeded:
                      description: How many parts have succeeded.
                      format: int64
                      minimum: 0
                      type: integer
                    unfinishedCounts:
                      additionalProperties:
                        description: "They add up: read + created = issued + duplicates + filtered + merged + rejected."
                        properties:
                          batches:
                            description: Batches written.
                            format: int64
                            minimum: 0
                            type: integer
                          changed:
                            description: "With `changes`: items that differ from the remembered one."
                            format: int64
                            minimum: 0
                            type: integer
                          created:
                            description: Items beyond the first that an explode or a pipelet made of one.
                            format: int64
                            minimum: 0
                            type: integer
                          duplicates:
                            description: Items whose id had been issued.
                            format: int64
                            minimum: 0
                            type: integer
                          filtered:
                            description: Items that a filter, a pipelet or `changes.emit` dropped, and records that exploded to none.
                            format: int64
                            minimum: 0
                            type: integer
                          gone:
                            description: "With `changes`: remembered items that were declared gone. They count as `created` too."
                            format: int64
                            minimum: 0
                            type: integer
                          inputs:
                            description: Inputs consumed.
                            format: int64
                            minimum: 0
                            type: integer
                          issued:
                            description: Items that were put in a batch.
                            format: int64
                            minimum: 0
                            type: integer
                          merged:
                            description: Items that were merged into another.
                            format: int64
                            minimum: 0
                            type: integer
                          new:
                            description: "With `changes`: items whose id was not remembered."
                            format: int64
                            minimum: 0
                            type: integer
                          read:
                            description: Records read from inputs, bad lines included.
                            format: int64
                            minimum: 0
                            type: integer
                          rejected:
                            description: Lines and items that were set aside.
                            format: int64
                            minimum: 0
                            type: integer
                          rejectedInputs:
                            description: Inputs that could not be read to their end, and were set aside whole.
                            format: int64
                            minimum: 0
                            type: integer
                          seeds:
                            description: Seeds sent to a frontier.
                            format: int64
                            minimum: 0
                            type: integer
                          unchanged:
                            description: "With `changes`: items that equal the remembered one."
                            format: int64
                            minimum: 0
                            type: integer
                          vanishedInputs:
                            description: Inputs that were deleted or overwritten between being listed and being read.
                            format: int64
                            minimum: 0
                            type: integer
                        type: object
                      description: The share of `counts` of each part that has not yet succeeded, by its number.
                      type: object
                    unpublished:
                      description: "The counts are of work that `publish: atEnd` holds back: none of it has been delivered."
                      type: boolean
                    uses:
                      additionalProperties:
                        format: int64
                        minimum: 0
                        type: integer
                      description: "What each of its running attempts holds of the pools: `uses`, as it was when they started."
                      type: object
                    waiting:
                      description: Why the task, or some of its parts, do not run now.
                      nullable: true
                      type: string
                    warnings:
                      description: The first few warnings of its successful attempts.
                      items:
                        type: string
                      type: array
                  type: object
                type: array
              lastRetry:
                description: The last value of the annotation `sluice.dev/retry` that was acted on.
                nullable: true
                type: string
              lastSuccess:
                description: The last run of this Workflow or CronWorkflow that had succeeded when this one was made.
                nullable: true
                properties:
                  flowId:
                    description: Its flow id.
                    type: string
                  id:
                    description: Its `runId`.
                    type: string
                  time:
                    description: Its `run.time`.
                    format: date-time
                    type: string
                type: object
              message:
                description: "The state of the run in a line: what runs, or why it failed or is stalled."
                type: string
              notifications:
                description: The latest events for `notify`, and whether each was sent.
                nullable: true
                properties:
                  events:
                    description: Those that are still being sent, and the last few others. Oldest first.
                    items:
                      properties:
                        deliveries:
                          description: One for each receiver that wants it.
                          items:
                            properties:
                              message:
                                description: Why it failed, or what it waits for.
                                nullable: true
                                type: string
                              receiver:
                                description: The receiver's index in `notify`.
                                format: int64
                                minimum: 0
                                type: integer
                              state:
                                description: "`Pending`, `Sent` or `Failed`."
                                enum:
                                - Pending
                                - Sent
                                - Failed
                                type: string
                            required:
                            - receiver
                            - state
                            type: object
                          type: array
                        event:
                          description: "`failed`, `stalled`, `warning`, `recovered` or `succeeded`."
                          enum:
                          - failed
                          - stalled
                          - warning
                          - recovered
                          - succeeded
                          type: string
                        flowId:
                          description: The flow id of its run.
                          nullable: true
                          type: string
                        id:
                          description: The same however often it is sent.
                          type: string
                        tasks:
                          description: The tasks that failed or warned, until it has been sent.
                          items:
                            description: A task that failed or warned.
                            properties:
                              message:
                                description: Why it failed, or its warnings.
                                type: string
                              name:
                                description: The task's name.
                                type: string
                              outcome:
                                description: Its outcome.
                                type: string
                            type: object
                          type: array
                        text:
                          description: The event in a line.
                          type: string
                        time:
                          description: When it happened.
                          format: date-time
                          type: string
                      required:
                      - event
                      - id
                      - text
                      - time
                      type: object
                    type: array
                  lastEnding:
                    description: The last end of a run whose events have been noted.
                    nullable: true
                    properties:
                      failing:
                        description: No run has succeeded since one failed.
                        type: boolean
                      time:
                        description: When the run ended.
                        format: date-time
                        type: string
                    required:
                    - failing
                    - time
                    type: object
                  stalled:
                    description: A stall has been told of, and its end has not.
                    type: boolean
                type: object
              observedGeneration:
                description: The generation of the spec that this status describes.
                format: int64
                type: integer
                default: -1
              phase:
                description: "`Pending`, `Running`, `Suspended`, `Stalled`, `Succeeded`, `Failed` or `Cancelled`."
                enum:
                - Pending
                - Running
                - Suspended
                - Stalled
                - Succeeded
                - Failed
                - Cancelled
                type: string
              pools:
                additionalProperties:
                  description: What one Workflow holds of a pool, and whether it waits for more.
                  properties:
                    capacity:
                      description: The capacity in this Workflow's spec.
                      format: int64
                      minimum: 0
                      nullable: true
                      type: integer
                    held:
                      description: What its running parts hold.
                      format: int64
                      minimum: 0
                      type: integer
                    waitingSince:
                      description: Since when a part has waited for the pool, with no other part of this Workflow getting any.
                      format: date-time
                      nullable: true
                      type: string
                  type: object
                description: The pools that it holds or waits for.
                type: object
              progress:
                description: Tasks that are over, out of all, such as `3/5`.
                type: string
              refusedRetry:
                description: Why that retry was refused, if it was.
                nullable: true
                type: string
              runId:
                description: Tells this run from every other, even one with the same flow id. Job keys derive from it.
                type: string
              runTime:
                description: "`run.time`: the CronWorkflow's tick, or `--at`, or when the run first started."
                format: date-time
                nullable: true
                type: string
              started:
                description: When the run started, or was last retried. `timeout` counts from here.
                format: date-time
                nullable: true
                type: string
              stopped:
                description: "`cancelled` or `timeout`, once the whole run has been told to stop."
                nullable: true
                type: string
              storage:
                description: The operator's default storage, where the spec has none. The command line finds logs and items by it.
                nullable: true
                properties:
                  endpoint:
                    description: The address of an S3-compatible store, such as `http://minio:9000`. Leave it out for AWS.
                    nullable: true
                    type: string
                  region:
                    description: "The bucket's region. Default: `AWS_REGION`, else `us-east-1`."
                    nullable: true
                    type: string
                  secretRef:
                    description: A Secret with `AWS_ACCESS_KEY_ID` and `AWS_SECRET_ACCESS_KEY`. Without it the AWS SDK's usual chain applies.
                    nullable: true
                    properties:
                      name:
                        description: The Secret's name.
                        type: string
                    required:
                    - name
                    type: object
                  url:
                    description: "`s3://bucket/prefix`, or a folder in a local run. Every folder in the spec is relative to it."
                    type: string
                required:
                - url
                type: object
              tasks:
                description: Each task, in the order of the spec.
                items:
                  description: One task. Each of its parts is queued, running, failed or succeeded.
                  properties:
                    activated:
                      description: When the task was activated. `waitTime` counts from here.
                      format: date-time
                      nullable: true
                      type: string
                    attempts:
                      description: How many attempts its parts have started, in all.
                      format: int64
                      minimum: 0
                      type: integer
                    counts:
                      description: What an issuer task's attempts committed.
                      nullable: true
                      properties:
                        batches:
                          description: Batches written.
                          format: int64
                          minimum: 0
                          type: integer
                        changed:
                          description: "With `changes`: items that differ from the remembered one."
                          format: int64
                          minimum: 0
                          type: integer
                        created:
                          description: Items beyond the first that an explode or a pipelet made of one.
                          format: int64
                          minimum: 0
                          type: integer
                        duplicates:
                          description: Items whose id had been issued.
                          format: int64
                          minimum: 0
                          type: integer
                        filtered:
                          description: Items that a filter, a pipelet or `changes.emit` dropped, and records that exploded to none.
                          format: int64
                          minimum: 0
                          type: integer
                        gone:
                          description: "With `changes`: remembered items that were declared gone. They count as `created` too."
                          format: int64
                          minimum: 0
                          type: integer
                        inputs:
                          description: Inputs consumed.
                          format: int64
                          minimum: 0
                          type: integer
                        issued:
                          description: Items that were put in a batch.
                          format: int64
                          minimum: 0
                          type: integer
                        merged:
                          description: Items that were merged into another.
                          format: int64
                          minimum: 0
                          type: integer
                        new:
                          description: "With `changes`: items whose id was not remembered."
                          format: int64
                          minimum: 0
                          type: integer
                        read:
                          description: Records read from inputs, bad lines included.
                          format: int64
                          minimum: 0
                          type: integer
                        rejected:
                          description: Lines and items that were set aside.
                          format: int64
                          minimum: 0
                          type: integer
                        rejectedInputs:
                          description: Inputs that could not be read to their end, and were set aside whole.
                          format: int64
                          minimum: 0
                          type: integer
                        seeds:
                          description: Seeds sent to a frontier.
                          format: int64
                          minimum: 0
                          type: integer
                        unchanged:
                          description: "With `changes`: items that equal the remembered one."
                          format: int64
                          minimum: 0
                          type: integer
                        vanishedInputs:
                          description: Inputs that were deleted or overwritten between being listed and being read.
                          format: int64
                          minimum: 0
                          type: integer
                      type: object
                    dropAccepted:
                      description: "`sluice accept` has overruled a drop here, which waives those of the run's other tasks."
                      type: boolean
                    endOrder:
                      description: Its place in the order in which tasks ended, from 1.
                      format: int64
                      minimum: 0
                      type: integer
                    failed:
                      description: The parts that have failed for good, as ranges such as `0-4,7`.
                      type: string
                    failedChecks:
                      description: Those of them that ended on a failed check, which `sluice accept` can overrule.
                      items:
                        description: Parts that failed a check in the same attempt.
                        properties:
                          attempt:
                            description: The attempt's number, from 1.
                            format: int64
                            minimum: 0
                            type: integer
                          parts:
                            description: The parts, as ranges such as `0-4,7`.
                            type: string
                        type: object
                      type: array
                    failedItems:
                      description: Those of them that are of attempts that did not succeed.
                      format: int64
                      minimum: 0
                      type: integer
                    finished:
                      description: When its last part ended.
                      format: date-time
                      nullable: true
                      type: string
                    held:
                      description: The sets of `requires` that its running attempts took, as they were then.
                      items:
                        additionalProperties:
                          format: int64
                          minimum: 0
                          type: integer
                        type: object
                      type: array
                    highestAttempt:
                      description: The highest attempt that any part has reached.
                      format: int64
                      minimum: 0
                      type: integer
                    incomplete:
                      description: Why a part that succeeded may have missed items.
                      nullable: true
                      type: string
                    items:
                      description: Items that its attempts stored.
                      format: int64
                      minimum: 0
                      type: integer
                    lowestFailure:
                      description: How the lowest part that failed for good ended.
                      nullable: true
                      properties:
                        attempt:
                          description: The attempt's number, from 1.
                          format: int64
                          minimum: 0
                          type: integer
                        message:
                          description: Why it failed.
                          nullable: true
                          type: string
                        outcome:
                          description: Its outcome.
                          type: string
                        outputs:
                          description: What it wrote to `SLUICE_OUTPUTS_FILE`.
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        part:
                          description: The part's number, from 0.
                          format: int64
                          minimum: 0
                          type: integer
                      required:
                      - attempt
                      - outcome
                      - part
                      type: object
                    lowestSuccess:
                      description: How the lowest successful part ended.
                      nullable: true
                      properties:
                        attempt:
                          description: The attempt's number, from 1.
                          format: int64
                          minimum: 0
                          type: integer
                        message:
                          description: Why it failed.
                          nullable: true
                          type: string
                        outcome:
                          description: Its outcome.
                          type: string
                        outputs:
                          description: What it wrote to `SLUICE_OUTPUTS_FILE`.
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        part:
                          description: The part's number, from 0.
                          format: int64
                          minimum: 0
                          type: integer
                      required:
                      - attempt
                      - outcome
                      - part
                      type: object
                    message:
                      description: Why the task failed; before it ends, why its last failed or lost attempt did.
                      nullable: true
                      type: string
                    name:
                      description: The task's name.
                      type: string
                    outcome:
                      description: The outcome of a task that has ended.
                      nullable: true
                      type: string
                    parts:
                      description: How many parts it has, once its template has been rendered.
                      format: int64
                      minimum: 0
                      nullable: true
                      type: integer
                    pass:
                      description: Its pass, from 0. It rises when `--from-task` reruns the task.
                      format: int64
                      minimum: 0
                      type: integer
                    phase:
                      description: "`Pending` (no route has activated it yet), `Waiting`, `Running`, `Succeeded`, `Failed`, `Cancelled`, `Skipped` (in `skip`, or no route leads to it) or `Blocked` (by an unhandled failure)."
                      enum:
                      - Pending
                      - Waiting
                      - Running
                      - Succeeded
                      - Failed
                      - Cancelled
                      - Skipped
                      - Blocked
                      type: string
                    queued:
                      description: The parts that wait for their next attempt.
                      items:
                        description: Parts with the same history that wait for their next attempt.
                        properties:
                          accepts:
                            description: The attempt whose failed check `sluice accept` has overruled.
                            format: int64
                            minimum: 0
                            type: integer
                          earlier:
                            description: Attempt numbers that were used before the last `sluice retry`.
                            format: int64
                            minimum: 0
                            type: integer
                          lost:
                            description: Attempts that were lost to an eviction, a lost node or a deleted pod. They spend no retry.
                            format: int64
                            minimum: 0
                            type: integer
                          notBefore:
                            description: The end of their retry backoff.
                            format: date-time
                            nullable: true
                            type: string
                          parts:
                            description: The parts, as ranges such as `0-4,7`.
                            type: string
                          retries:
                            description: Retries spent.
                            format: int64
                            minimum: 0
                            type: integer
                        type: object
                      type: array
                    running:
                      description: The attempts that have started and not ended.
                      items:
                        description: One running attempt of one part.
                        properties:
                          accepts:
                            description: The attempt whose failed check `sluice accept` has overruled.
                            format: int64
                            minimum: 0
                            type: integer
                          earlier:
                            description: Attempt numbers that were used before the last `sluice retry`.
                            format: int64
                            minimum: 0
                            type: integer
                          holds:
                            description: Which of the task's `held` sets it has a share of, from 0.
                            format: int64
                            minimum: 0
                            nullable: true
                            type: integer
                          lost:
                            description: Attempts that were lost to an eviction, a lost node or a deleted pod. They spend no retry.
                            format: int64
                            minimum: 0
                            type: integer
                          overdue:
                            description: It is past its `timeout`, and is being stopped.
                            type: boolean
                          part:
                            description: The part's number, from 0.
                            format: int64
                            minimum: 0
                            type: integer
                          refused:
                            description: It has no pod yet, because a quota or a policy refused one.
                            type: boolean
                          retries:
                            description: Retries spent.
                            format: int64
                            minimum: 0
                            type: integer
                          started:
                            description: When it started. `timeout` counts from here.
                            format: date-time
                            type: string
                        required:
                        - part
                        - started
                        type: object
                      type: array
                    sees:
                      description: Its templates see the tasks up to this `endOrder`, so that they always render the same.
                      format: int64
                      minimum: 0
                      type: integer
                    started:
                      description: When its first attempt started.
                      format: date-time
                      nullable: true
                      type: string
                    stopped:
                      description: The attempts that were stopped from outside, and why. Their jobs cannot tell, and record `shutdown`.
                      items:
                        description: Parts whose attempt of the same number was stopped for the same reason.
                        properties:
                          attempt:
                            description: The attempt's number, from 1.
                            format: int64
                            minimum: 0
                            type: integer
                          outcome:
                            description: "`timeout`, `cancelled` or `lost`."
                            type: string
                          parts:
                            description: The parts, as ranges such as `0-4,7`.
                            type: string
                        required:
                        - attempt
                        - outcome
                        - parts
                        type: object
                      type: array
                    succeeded:
                      description: How many parts have succeeded.
                      format: int64
                      minimum: 0
                      type: integer
                    unfinishedCounts:
                      additionalProperties:
                        description: "They add up: read + created = issued + duplicates + filtered + merged + rejected."
                        properties:
                          batches:
                            description: Batches written.
                            format: int64
                            minimum: 0
                            type: integer
                          changed:
                            description: "With `changes`: items that differ from the remembered one."
                            format: int64
                            minimum: 0
                            type: integer
                          created:
                            description: Items beyond the first that an explode or a pipelet made of one.
                            format: int64
                            minimum: 0
                            type: integer
                          duplicates:
                            description: Items whose id had been issued.
                            format: int64
                            minimum: 0
                            type: integer
                          filtered:
                            description: Items that a filter, a pipelet or `changes.emit` dropped, and records that exploded to none.
                            format: int64
                            minimum: 0
                            type: integer
                          gone:
                            description: "With `changes`: remembered items that were declared gone. They count as `created` too."
                            format: int64
                            minimum: 0
                            type: integer
                          inputs:
                            description: Inputs consumed.
                            format: int64
                            minimum: 0
                            type: integer
                          issued:
                            description: Items that were put in a batch.
                            format: int64
                            minimum: 0
                            type: integer
                          merged:
                            description: Items that were merged into another.
                            format: int64
                            minimum: 0
                            type: integer
                          new:
                            description: "With `changes`: items whose id was not remembered."
                            format: int64
                            minimum: 0
                            type: integer
                          read:
                            description: Records read from inputs, bad lines included.
                            format: int64
                            minimum: 0
                            type: integer
                          rejected:
                            description: Lines and items that were set aside.
                            format: int64
                            minimum: 0
                            type: integer
                          rejectedInputs:
                            description: Inputs that could not be read to their end, and were set aside whole.
                            format: int64
                            minimum: 0
                            type: integer
                          seeds:
                            description: Seeds sent to a frontier.
                            format: int64
                            minimum: 0
                            type: integer
                          unchanged:
                            description: "With `changes`: items that equal the remembered one."
                            format: int64
                            minimum: 0
                            type: integer
                          vanishedInputs:
                            description: Inputs that were deleted or overwritten between being listed and being read.
                            format: int64
                            minimum: 0
                            type: integer
                        type: object
                      description: The share of `counts` of each part that has not yet succeeded, by its number.
                      type: object
                    unpublished:
                      description: "The counts are of work that `publish: atEnd` holds back: none of it has been delivered."
                      type: boolean
                    uses:
                      additionalProperties:
                        format: int64
                        minimum: 0
                        type: integer
                      description: "What each of its running attempts holds of the pools: `uses`, as it was when they started."
                      type: object
                    waiting:
                      description: Why the task, or some of its parts, do not run now.
                      nullable: true
                      type: string
                    warnings:
                      description: The first few warnings of its successful attempts.
                      items:
                        type: string
                      type: array
                  type: object
                type: array
            type: object
            default:
              observedGeneration: -1
        required:
        - spec
        title: Workflow
        type: object
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Phase
      type: string
      jsonPath: .status.phase
    - name: Tasks
      type: string
      jsonPath: .status.progress
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    - name: Message
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].message
    - name: Flow
      type: string
      jsonPath: .status.flowId
      priority: 1
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: sluice
  labels:
    app.kubernetes.io/instance: sluice
    app.kubernetes.io/name: sluice
    app.kubernetes.io/version: 0.1.0
rules:
  - apiGroups: [sluice.dev]
    resources: [workflows, cronworkflows, issuers]
    verbs: [get, list, watch]
  - apiGroups: [sluice.dev]
    resources: [workflows/status, cronworkflows/status, issuers/status]
    verbs: [patch]
  # The runs of CronWorkflows, and ttlSecondsAfterFinished.
  - apiGroups: [sluice.dev]
    resources: [workflows]
    verbs: [create, delete]
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: sluice-edit
  labels:
    app.kubernetes.io/instance: sluice
    app.kubernetes.io/name: sluice
    app.kubernetes.io/version: 0.1.0
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
rules:
  - apiGroups: [sluice.dev]
    resources: [workflows, cronworkflows, issuers]
    verbs: [create, update, patch, delete, deletecollection]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: sluice-view
  labels:
    app.kubernetes.io/instance: sluice
    app.kubernetes.io/name: sluice
    app.kubernetes.io/version: 0.1.0
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - apiGroups: [sluice.dev]
    resources: [workflows, cronworkflows, issuers]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: sluice
  labels:
    app.kubernetes.io/instance: sluice
    app.kubernetes.io/name: sluice
    app.kubernetes.io/version: 0.1.0
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: sluice}
subjects:
  - kind: ServiceAccount
    name: sluice
    namespace: "sluice-system"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: sluice-election
  namespace: "sluice-system"
  labels:
    app.kubernetes.io/instance: sluice
    app.kubernetes.io/name: sluice
    app.kubernetes.io/version: 0.1.0
rules:
  # RBAC cannot limit create to a name.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [sluice]
    verbs: [get, update]
  # Of a watched namespace that is not served.
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: sluice-election
  namespace: "sluice-system"
  labels:
    app.kubernetes.io/instance: sluice
    app.kubernetes.io/name: sluice
    app.kubernetes.io/version: 0.1.0
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: sluice-election}
subjects:
  - kind: ServiceAccount
    name: sluice
    namespace: "sluice-system"
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: sluice
  namespace: "sluice-system"
  labels:
    app.kubernetes.io/instance: sluice
    app.kubernetes.io/name: sluice
    app.kubernetes.io/version: 0.1.0
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: sluice
      app.kubernetes.io/instance: "sluice"
  template:
    metadata:
      labels:
        app.kubernetes.io/instance: sluice
        app.kubernetes.io/name: sluice
        app.kubernetes.io/version: 0.1.0
    spec:
      serviceAccountName: sluice
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile:
          type: RuntimeDefault
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels:
                    app.kubernetes.io/name: sluice
                    app.kubernetes.io/instance: "sluice"
      containers:
        - name: operator
          image: "localhost/sluice:dev"
          imagePullPolicy: IfNotPresent
          command: [/usr/local/bin/sluice, operator]
          env:
            - name: SLUICE_OWN_NAMESPACE
              valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
            - name: SLUICE_REPLICA
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - name: SLUICE_METRICS_ADDRESS
              valueFrom: {fieldRef: {fieldPath: status.podIP}}
            - name: SLUICE_IMAGE
              value: "localhost/sluice:dev"
            - name: SLUICE_IMAGE_PULL_POLICY
              value: "IfNotPresent"
            - name: SLUICE_LEASE
              value: "sluice"
            - name: SLUICE_LOG_FORMAT
              value: "json"
            - name: SLUICE_LOG_LEVEL
              value: "info"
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
            limits:
              memory: 512Mi
            requests:
              cpu: 50m
              memory: 64Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
