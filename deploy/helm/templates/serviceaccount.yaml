{{- if and (eq .Values.mode "standalone") (not .Values.serviceAccountName) -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "seawall.name" . | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "seawall.labels" . | nindent 4 }}
{{- end }}
