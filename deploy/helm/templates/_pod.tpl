{{/*
The parts of a pod that has Seawall in it. A chart that depends on this one passes each of them
.Subcharts.seawall.
*/}}

{{/* An item of initContainers. */}}
{{- define "seawall.sidecar" -}}
{{- if eq .Values.mode "standalone" -}}
{{- fail "to use the template seawall.sidecar, set Seawall's mode to sidecar or outbound" -}}
{{- end -}}
- {{ include "seawall.container" . | indent 2 | trim }}
  restartPolicy: Always
  {{- /* SIGTERM reaches a sidecar only after the application has exited, too late for a drain. */}}
  {{- if eq .Values.mode "sidecar" }}
  lifecycle:
    preStop:
      exec:
        command: [seawall, drain, "--control=@{{ .Chart.Name }}"]
  {{- end }}
{{- end }}

{{/* The lifecycle of the application's container, which keeps it running through the drain. */}}
{{- define "seawall.appLifecycle" -}}
preStop:
  sleep:
    seconds: {{ add .Values.drain.delaySeconds .Values.drain.timeoutSeconds }}
{{- end }}

{{/* The drain, and then the 30 s that Kubernetes gives an application by default. */}}
{{- define "seawall.gracePeriodSeconds" -}}
{{ add .Values.drain.delaySeconds .Values.drain.timeoutSeconds 30 }}
{{- end }}

{{- define "seawall.podLabels" -}}
seawall-proxy: {{ include "seawall.name" . | quote }}
{{- end }}

{{- define "seawall.podAnnotations" -}}
prometheus.io/scrape: "true"
prometheus.io/port: {{ .Values.adminPort | quote }}
prometheus.io/path: /metrics
{{- end }}
