{{/* Never the release's name alone unless it is the chart's, since a parent chart's objects may have that name. */}}
{{- define "verirpc.fullname" -}}
{{- $name := ternary .Release.Name (printf "%s-%s" .Release.Name .Chart.Name) (eq .Release.Name .Chart.Name) -}}
{{- default $name .Values.fullnameOverride | trunc 63 | trimSuffix "-" -}}
{{- end }}

{{/* A key of its own, so that it can go on a pod whose app.kubernetes.io labels are another app's. */}}
{{- define "verirpc.podLabels" -}}
verirpc/instance: {{ include "verirpc.fullname" . | quote }}
{{- end }}

{{- define "verirpc.syncName" -}}
{{ include "verirpc.fullname" . | trunc 58 }}-sync
{{- end }}

{{- define "verirpc.labels" -}}
{{ include "verirpc.podLabels" . }}
app.kubernetes.io/name: verirpc
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ printf "%s-%s" .Chart.Name .Chart.Version | replace "+" "_" }}
{{- end }}

{{- define "verirpc.metadata" -}}
name: {{ include "verirpc.fullname" . }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "verirpc.labels" . | nindent 2 }}
{{- end }}

{{- define "verirpc.config" -}}
{{- $config := deepCopy .Values.config -}}
{{- $server := default dict $config.server -}}
{{- $listen := .Values.listen -}}
{{- $isSidecar := eq .Values.mode "sidecar" -}}
{{- range $key, $_ := $server -}}
  {{- if regexMatch "(?i)^(ops[_-]?)?(host|port)$" $key -}}
    {{- fail (printf "config.server.%s is set by the chart; use listen" $key) -}}
  {{- end -}}
{{- end -}}
{{- if eq (int $listen.rpcPort) (int $listen.opsPort) -}}
  {{- fail "listen.rpcPort and listen.opsPort must differ" -}}
{{- end -}}
{{- $host := ternary "127.0.0.1" $listen.address $isSidecar -}}
{{- $server = merge (dict "host" $host "port" $listen.rpcPort "opsHost" $listen.address "opsPort" $listen.opsPort) $server -}}
{{- /* A Service sends requests for a moment after SIGTERM. A sidecar gets the signal only once its app has ended. */ -}}
{{- if not (or $isSidecar (hasKey $server "shutdownDelay")) -}}
  {{- $_ := set $server "shutdownDelay" "5s" -}}
{{- end -}}
{{- if .Values.state.enabled -}}
  {{- /* A dir of the user's own stands: it is on one of their `volumes`. */ -}}
  {{- $_ := set $config "state" (merge (default dict $config.state) (dict "dir" "/var/lib/verirpc/state")) -}}
{{- end -}}
{{- if .Values.archive.existingClaim -}}
  {{- $_ := set $config "archive" (merge (dict "dir" "/var/lib/verirpc/archive") (default dict $config.archive)) -}}
{{- end -}}
{{- if .Values.evidence.enabled -}}
  {{- $_ := set $config "evidence" (merge (dict "dir" "/var/lib/verirpc/evidence") (default dict $config.evidence)) -}}
{{- end -}}
{{- with .Values.valkey.url -}}
  {{- $_ := set $config "cache" (merge (dict "valkey" .) (default dict $config.cache)) -}}
{{- end -}}
{{- toYaml (set $config "server" $server) -}}
{{- end }}

{{/* Rolls the pods when the configuration changes. */}}
{{- define "verirpc.podAnnotations" -}}
verirpc/config-checksum: {{ include "verirpc.config" . | sha256sum | quote }}
{{- end }}

{{- define "verirpc.volumes" -}}
{{ include "verirpc.sharedVolumes" . }}
{{- if .Values.state.enabled }}
- name: verirpc-state
  {{- if .Values.state.existingClaim }}
  persistentVolumeClaim:
    claimName: {{ quote .Values.state.existingClaim }}
  {{- else }}
  emptyDir: {}
  {{- end }}
{{- end }}
{{- end }}

{{/* Those that the archive writer has too. It keeps no state, and must not hold the proxy's claim. */}}
{{- define "verirpc.sharedVolumes" -}}
- name: verirpc-config
  configMap:
    name: {{ include "verirpc.fullname" . }}
{{- with .Values.archive.existingClaim }}
- name: verirpc-archive
  persistentVolumeClaim:
    claimName: {{ quote . }}
{{- end }}
{{- if .Values.evidence.enabled }}
- name: verirpc-evidence
  {{- if .Values.evidence.existingClaim }}
  persistentVolumeClaim:
    claimName: {{ quote .Values.evidence.existingClaim }}
  {{- else }}
  emptyDir: {}
  {{- end }}
{{- end }}
{{- with .Values.volumes }}
{{ toYaml . }}
{{- end }}
{{- end }}

{{/* What the proxy's container and the archive writer's share. */}}
{{- define "verirpc.program" -}}
{{- $image := .Values.image }}
  {{- if $image.digest }}
  image: {{ printf "%s@%s" $image.repository $image.digest | quote }}
  {{- else }}
  image: {{ printf "%s:%s" $image.repository (default .Chart.AppVersion $image.tag) | quote }}
  {{- end }}
  imagePullPolicy: {{ $image.pullPolicy }}
  {{- with .Values.secrets }}
  envFrom:
    {{- range . }}
    - secretRef:
        name: {{ quote . }}
    {{- end }}
  {{- end }}
  {{- with .Values.env }}
  env:
    {{- toYaml . | nindent 4 }}
  {{- end }}
  resources:
    {{- toYaml .Values.resources | nindent 4 }}
  securityContext:
    {{- toYaml .Values.securityContext | nindent 4 }}
  volumeMounts:
    - name: verirpc-config
      mountPath: /etc/verirpc
      readOnly: true
    {{- if .Values.archive.existingClaim }}
    - name: verirpc-archive
      mountPath: /var/lib/verirpc/archive
      readOnly: {{ not .writesArchive }}
    {{- end }}
    {{- if .Values.evidence.enabled }}
    - name: verirpc-evidence
      mountPath: /var/lib/verirpc/evidence
    {{- end }}
    {{- if and .Values.state.enabled (not .writesArchive) }}
    - name: verirpc-state
      mountPath: /var/lib/verirpc/state
    {{- end }}
    {{- with .Values.volumeMounts }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
{{- end }}

{{- define "verirpc.container" -}}
{{- $isSidecar := eq .Values.mode "sidecar" -}}
- name: verirpc
  args: [--config, /etc/verirpc/config.yaml]
  {{- include "verirpc.program" (dict "Values" .Values "Chart" .Chart "writesArchive" false) }}
  ports:
    {{- if not $isSidecar }}
    - name: rpc
      containerPort: {{ .Values.listen.rpcPort }}
    {{- end }}
    - name: verirpc-ops
      containerPort: {{ .Values.listen.opsPort }}
  {{- /* An app starts when its sidecar's startup probe passes, so there it waits for a confirmed head. */}}
  startupProbe:
    httpGet:
      path: {{ ternary .Values.readinessPath "/healthz" $isSidecar }}
      port: {{ .Values.listen.opsPort }}
    periodSeconds: 2
    timeoutSeconds: 2
    failureThreshold: {{ div .Values.startupSeconds 2 }}
  {{- /* Never /readyz: a restart mends no provider, and without state it makes a chain forget that it halted. */}}
  livenessProbe:
    httpGet:
      path: /healthz
      port: {{ .Values.listen.opsPort }}
    periodSeconds: 10
    timeoutSeconds: 5
    failureThreshold: 6
  {{- if $isSidecar }}
  restartPolicy: Always
  {{- else }}
  readinessProbe:
    httpGet:
      path: {{ .Values.readinessPath }}
      port: {{ .Values.listen.opsPort }}
    periodSeconds: 5
    timeoutSeconds: 3
    failureThreshold: 2
  {{- end }}
{{- end }}

{{/* For a pod's initContainers. Call it, and the pod's other templates, with .Subcharts.verirpc. */}}
{{- define "verirpc.sidecar" -}}
{{- if ne .Values.mode "sidecar" -}}
  {{- fail "verirpc.sidecar needs .Subcharts.verirpc as its argument, and verirpc.mode set to sidecar" -}}
{{- end -}}
{{- include "verirpc.container" . -}}
{{- end }}

{{- define "verirpc.rpcUrl" -}}
{{- $host := ternary "127.0.0.1" (printf "%s.%s.svc" (include "verirpc.fullname" .) .Release.Namespace) (eq .Values.mode "sidecar") -}}
http://{{ $host }}:{{ .Values.listen.rpcPort }}
{{- end }}
