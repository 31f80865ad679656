{{- if eq .Values.mode "deployment" }}
{{- $hasStateClaim := and .Values.state.enabled .Values.state.existingClaim }}
{{- if and $hasStateClaim (or .Values.autoscaling.enabled (gt (int .Values.replicas) 1)) }}
  {{- fail "state.existingClaim is for one pod: set replicas to 1, without autoscaling" }}
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "verirpc.metadata" . | nindent 2 }}
spec:
  {{- if not .Values.autoscaling.enabled }}
  replicas: {{ .Values.replicas }}
  {{- end }}
  strategy:
    {{- if $hasStateClaim }}
    # The old pod must free the folder's lock before the new one can start.
    rollingUpdate: { maxUnavailable: 1, maxSurge: 0 }
    {{- else }}
    rollingUpdate: { maxUnavailable: 0, maxSurge: 1 }
    {{- end }}
  selector:
    matchLabels:
      {{- include "verirpc.podLabels" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "verirpc.labels" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      annotations:
        {{- merge (include "verirpc.podAnnotations" . | fromYaml) .Values.podAnnotations | toYaml | nindent 8 }}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: {{ .Values.terminationGracePeriodSeconds }}
      {{- if or .Values.evidence.existingClaim $hasStateClaim }}
      securityContext:
        fsGroup: {{ default 1000 .Values.securityContext.runAsGroup }}
        fsGroupChangePolicy: OnRootMismatch
      {{- end }}
      containers:
        {{- include "verirpc.container" . | nindent 8 }}
      volumes:
        {{- include "verirpc.volumes" . | nindent 8 }}
      {{- range $key := list "serviceAccountName" "imagePullSecrets" "priorityClassName" "nodeSelector" "tolerations" "affinity" "topologySpreadConstraints" }}
      {{- with get $.Values $key }}
      {{- dict $key . | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
      {{- if not .Values.topologySpreadConstraints }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "verirpc.podLabels" . | nindent 14 }}
      {{- end }}
{{- end }}
