{{- if eq .Values.mode "standalone" -}}
apiVersion: v1
kind: Service
metadata:
  name: {{ include "seawall.name" . | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "seawall.labels" . | nindent 4 }}
spec:
  type: {{ .Values.service.type | quote }}
  selector: {{- include "seawall.podLabels" . | nindent 4 }}
  ports:
    - {name: proxy, port: {{ .Values.service.port }}, targetPort: {{ .Values.port }}}
{{- end }}
