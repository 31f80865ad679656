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

{{/* A mapping of the configuration as JSON, with its keys in lower case: verirpc reads apiKeys and api_keys as one key. */}}
{{- define "verirpc.lowerKeys" -}}
{{- $result := dict -}}
{{- if kindIs "map" . -}}
  {{- range $key, $value := . -}}
    {{- $_ := set $result (regexReplaceAll "[-_ ]" (lower $key) "") $value -}}
  {{- end -}}
{{- end -}}
{{- toJson $result -}}
{{- end }}

{{/* toYaml, but with 0.00000045 for 4.5e-07, since verirpc reads no exponents. Text that looks like one is in quotes. */}}
{{- define "verirpc.toPlainYaml" -}}
{{- $lines := list -}}
{{- range $line := toYaml . | splitList "\n" -}}
  {{- with regexFind `[:-] \d(\.\d+)?e[+-]\d+$` $line | trimAll ":- " -}}
    {{- $parts := splitList "e" . -}}
    {{- $decimals := sub (first $parts | replace "." "" | len) (add1 (last $parts | atoi)) | max 0 -}}
    {{- $line = printf "%s%.*f" (trimSuffix . $line) (int $decimals) (float64 .) -}}
  {{- end -}}
  {{- $lines = append $lines $line -}}
{{- end -}}
{{- join "\n" $lines -}}
{{- end }}

{{/* Where clients reach the Ingress. The status page adds a chain's name, so a path that is one is left out. */}}
{{- define "verirpc.ingressUrl" -}}
{{- $ingress := .Values.ingress -}}
{{- $prefix := default "/" $ingress.path | trimSuffix "/" -}}
{{- range .Values.config.chains -}}
  {{- if eq $prefix (printf "/%v" .name) }}{{ $prefix = "" }}{{ end -}}
{{- end -}}
http{{ if ($ingress.tls).secretName }}s{{ end }}://{{ $ingress.host }}{{ $prefix }}
{{- end }}

{{- define "verirpc.archiveUrl" -}}
{{- default "" (include "verirpc.lowerKeys" .Values.config.archive | fromJson).url -}}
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
{{- $given := include "verirpc.lowerKeys" $server | fromJson -}}
{{- if (.Values.tls).existingSecret -}}
  {{- if $given.tls -}}
    {{- fail "tls.existingSecret sets config.server.tls; give only one of them" -}}
  {{- end -}}
  {{- $_ := set $server "tls" (dict "cert" "/etc/verirpc-tls/tls.crt" "key" "/etc/verirpc-tls/tls.key") -}}
{{- end -}}
{{- $additions := dict "trustedProxies" .Values.trustedProxies -}}
{{- if (.Values.ingress).enabled -}}
  {{- if $isSidecar -}}
    {{- fail "a sidecar has no Service, so it can have no ingress" -}}
  {{- end -}}
  {{- $publicHost := required "ingress.enabled needs ingress.host" .Values.ingress.host -}}
  {{- if and $given.ratelimit (not (or $given.apikeys $given.trustedproxies .Values.trustedProxies)) -}}
    {{- fail "behind the ingress, all clients would share one config.server.rateLimit; set trustedProxies to the controller's addresses, or give clients config.server.apiKeys" -}}
  {{- end -}}
  {{- if not $given.publicurl -}}
    {{- $_ := set $server "publicUrl" (include "verirpc.ingressUrl" .) -}}
  {{- end -}}
  {{- /* An empty list admits every name, and a first entry would shut out the Service's. */ -}}
  {{- if $given.allowedhosts -}}
    {{- $_ := set $additions "allowedHosts" (list $publicHost) -}}
  {{- end -}}
{{- end -}}
{{- range $key, $items := $additions -}}
  {{- if $items -}}
    {{- range $written := keys $server -}}
      {{- if eq (regexReplaceAll "[-_ ]" (lower $written) "") (lower $key) }}{{ $_ := unset $server $written }}{{ end -}}
    {{- end -}}
    {{- $_ := set $server $key (concat (get $given (lower $key) | default list) $items | uniq) -}}
  {{- end -}}
{{- end -}}
{{- if .Values.state.enabled -}}
  {{- /* A dir of the user's own stands: it is on one of their `volumes`. */ -}}
  {{- $_ := set $config "state" (merge (default dict $config.state) (dict "dir" "/var/lib/verirpc/state")) -}}
{{- end -}}
{{- if .Values.archive.existingClaim -}}
  {{- if include "verirpc.archiveUrl" . -}}
    {{- fail "archive.existingClaim sets config.archive.dir; give either it or config.archive.url" -}}
  {{- end -}}
  {{- $_ := set $config "archive" (merge (dict "dir" "/var/lib/verirpc/archive") (default dict $config.archive)) -}}
{{- end -}}
{{- if .Values.evidence.enabled -}}
  {{- $_ := set $config "evidence" (merge (dict "dir" "/var/lib/verirpc/evidence") (default dict $config.evidence)) -}}
{{- end -}}
{{- $valkey := .Values.valkey -}}
{{- /* verirpc's own default is left out, so that a config.cache.valkeyMode stands. */ -}}
{{- $valkeyMode := default "" $valkey.mode | replace "standalone" "" -}}
{{- range $key, $value := dict "valkey" $valkey.url "valkeyMode" $valkeyMode "valkeyPrimary" $valkey.primary "valkeySentinelPassword" $valkey.sentinelPassword -}}
  {{- if $value -}}
    {{- $_ := set $config "cache" (set (default dict $config.cache) $key $value) -}}
  {{- end -}}
{{- end -}}
{{- $cache := include "verirpc.lowerKeys" $config.cache | fromJson -}}
{{- if and $valkeyMode (not $cache.valkey) -}}
  {{- fail "valkey.mode needs valkey.url" -}}
{{- end -}}
{{- if and (kindIs "slice" $valkey.url) (gt (len $valkey.url) 1) (not $cache.valkeymode) -}}
  {{- fail "valkey.url lists several servers; set valkey.mode to sentinel or cluster" -}}
{{- end -}}
{{- include "verirpc.toPlainYaml" (set $config "server" $server) -}}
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
{{- with (.Values.tls).existingSecret }}
- name: verirpc-tls
  secret:
    secretName: {{ quote . }}
{{- end }}
{{- end }}

{{/* Those that the archive writer has too. It keeps no state and opens no port, so it gets neither the claim nor the key. */}}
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
  {{- $writesBucket := and .writesArchive (include "verirpc.archiveUrl" .) }}
  {{- /* Of two Secrets with the same key, the later wins. */}}
  {{- with concat (default list .Values.secrets) (and .writesArchive .Values.archive.sync.secrets | default list) }}
  envFrom:
    {{- range . }}
    - secretRef:
        name: {{ quote . }}
    {{- end }}
  {{- end }}
  {{- $env := default list .Values.env }}
  {{- $variables := dict }}
  {{- if $writesBucket }}
    {{- $_ := set $variables "TMPDIR" "/var/lib/verirpc/drafts" }}
  {{- end }}
  {{- if and (.Values.tracing).endpoint (not .writesArchive) }}
    {{- $tracing := .Values.tracing }}
    {{- $_ := set $variables "OTEL_EXPORTER_OTLP_ENDPOINT" $tracing.endpoint }}
    {{- if hasKey $tracing "sampleRatio" }}
      {{- $_ := set $variables "OTEL_TRACES_SAMPLER" "parentbased_traceidratio" }}
      {{- $_ := set $variables "OTEL_TRACES_SAMPLER_ARG" (toString $tracing.sampleRatio) }}
    {{- end }}
  {{- end }}
  {{- /* The user's own stand: server-side apply refuses a name that is there twice. */}}
  {{- range $env }}{{ $_ := unset $variables .name }}{{ end }}
  {{- range $name, $value := $variables }}{{ $env = append $env (dict "name" $name "value" $value) }}{{ end }}
  {{- with $env }}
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
    {{- if $writesBucket }}
    - name: verirpc-drafts
      mountPath: /var/lib/verirpc/drafts
    {{- end }}
    {{- if .Values.evidence.enabled }}
    - name: verirpc-evidence
      mountPath: /var/lib/verirpc/evidence
    {{- end }}
    {{- if and .Values.state.enabled (not .writesArchive) }}
    - name: verirpc-state
      mountPath: /var/lib/verirpc/state
    {{- end }}
    {{- /* Never with a subPath, which would not get a renewed certificate. */}}
    {{- if and (.Values.tls).existingSecret (not .writesArchive) }}
    - name: verirpc-tls
      mountPath: /etc/verirpc-tls
      readOnly: true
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
{{- $hasTls := or (.Values.tls).existingSecret (include "verirpc.lowerKeys" .Values.config.server | fromJson).tls -}}
http{{ if $hasTls }}s{{ end }}://{{ $host }}:{{ .Values.listen.rpcPort }}
{{- end }}
