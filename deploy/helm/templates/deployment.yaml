{{- if eq .Values.mode "standalone" -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "seawall.name" . | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "seawall.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.replicas }}
  strategy:
    rollingUpdate: {maxUnavailable: 0}
  selector:
    matchLabels: {{- include "seawall.podLabels" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "seawall.labels" . | nindent 8 }}
        {{- include "seawall.podLabels" . | nindent 8 }}
      annotations:
        {{- mergeOverwrite (include "seawall.podAnnotations" . | fromYaml) .Values.podAnnotations | toYaml | nindent 8 }}
        {{- with .Values.config }}
        {{- /* A rollout stops at the first pod that refuses the file. A reload would fail unseen. */}}
        checksum/config: {{ toYaml . | sha256sum | quote }}
        {{- end }}
    spec:
      serviceAccountName: {{ include "seawall.serviceAccountName" . | quote }}
      automountServiceAccountToken: {{ ne (include "seawall.watchedNamespaces" .) "" }}
      enableServiceLinks: false
      terminationGracePeriodSeconds: {{ include "seawall.gracePeriodSeconds" . }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "seawall.podLabels" . | nindent 14 }}
      containers:
        - {{ include "seawall.container" . | indent 10 | trim }}
      {{- $volumes := .Values.volumes }}
      {{- if .Values.config }}
      {{- $volumes = append $volumes (dict "name" "config" "configMap" (dict "name" (include "seawall.name" .))) }}
      {{- end }}
      {{- with $volumes }}
      volumes: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- range $key, $value := pick .Values "imagePullSecrets" "nodeSelector" "tolerations" }}
      {{- if $value }}
      {{ $key }}: {{- toYaml $value | nindent 8 }}
      {{- end }}
      {{- end }}
{{- end }}
