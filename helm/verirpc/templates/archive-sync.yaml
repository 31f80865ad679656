{{- $sync := .Values.archive.sync }}
{{- if $sync.enabled }}
{{- if not (or .Values.archive.existingClaim (include "verirpc.archiveUrl" .)) }}
  {{- fail "archive.sync needs archive.existingClaim or config.archive.url" }}
{{- end }}
{{- if hasPrefix "http" (lower (include "verirpc.archiveUrl" .)) }}
  {{- fail "archive.sync cannot write to an http or https config.archive.url; give an s3 URL" }}
{{- end }}
{{- if not (hasKey $sync "from") }}
  {{- fail "archive.sync needs archive.sync.from, the first block to keep" }}
{{- end }}
{{- $name := include "verirpc.syncName" . }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- set (include "verirpc.metadata" . | fromYaml) "name" $name | toYaml | nindent 2 }}
spec:
  replicas: 1
  # A folder refuses a second writer, and in a bucket it would only repeat the work.
  strategy: { type: Recreate }
  selector:
    matchLabels:
      verirpc/instance: {{ quote $name }}
  template:
    metadata:
      labels:
        verirpc/instance: {{ quote $name }}
      annotations:
        {{- include "verirpc.podAnnotations" . | nindent 8 }}
    spec:
      {{- with default .Values.serviceAccountName $sync.serviceAccountName }}
      serviceAccountName: {{ quote . }}
      {{- end }}
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        fsGroup: {{ default 1000 .Values.securityContext.runAsGroup }}
        fsGroupChangePolicy: OnRootMismatch
      containers:
        - name: sync
          args: [--config, /etc/verirpc/config.yaml, archive, sync, --follow, --from, "{{ int64 $sync.from }}"{{ with $sync.chain }}, --chain, {{ quote . }}{{ end }}]
          {{- include "verirpc.program" (dict "Values" .Values "Chart" .Chart "writesArchive" true) | trim | printf "  %s" | nindent 8 }}
      volumes:
        {{- include "verirpc.sharedVolumes" . | nindent 8 }}
        {{- if include "verirpc.archiveUrl" . }}
        - name: verirpc-drafts
          emptyDir: {}
        {{- end }}
      {{- range $key := list "imagePullSecrets" "priorityClassName" "nodeSelector" "tolerations" "affinity" }}
      {{- with get $.Values $key }}
      {{- dict $key . | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
{{- end }}
