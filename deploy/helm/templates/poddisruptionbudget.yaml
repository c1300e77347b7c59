{{- if eq .Values.mode "standalone" -}}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ include "seawall.name" . | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "seawall.labels" . | nindent 4 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {{- include "seawall.podLabels" . | nindent 6 }}
{{- end }}
