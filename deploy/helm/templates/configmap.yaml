{{- if .Values.config -}}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "seawall.name" . | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "seawall.labels" . | nindent 4 }}
data:
  seawall.yaml: |
    {{- toYaml .Values.config | nindent 4 }}
{{- end }}
