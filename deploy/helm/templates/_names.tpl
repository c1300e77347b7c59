{{- define "seawall.name" -}}
{{- $name := ternary .Release.Name (print .Release.Name "-" .Chart.Name) (contains .Chart.Name .Release.Name) -}}
{{- $name | lower | trunc 63 | trimSuffix "-" -}}
{{- end }}

{{- define "seawall.labels" -}}
app.kubernetes.io/name: {{ .Chart.Name | quote }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service | quote }}
{{- end }}

{{- define "seawall.serviceAccountName" -}}
{{- if eq .Values.mode "standalone" -}}
{{- .Values.serviceAccountName | default (include "seawall.name" .) -}}
{{- else -}}
{{- required "set serviceAccountName to your pod's service account, which must be allowed to watch EndpointSlices" .Values.serviceAccountName -}}
{{- end -}}
{{- end }}

{{/* The namespaces of the Services that upstreams name, with spaces between. */}}
{{- define "seawall.watchedNamespaces" -}}
{{- $own := dig "kubernetes" "namespace" .Release.Namespace .Values.config -}}
{{- $namespaces := .Values.rbac.namespaces -}}
{{- $settings := list .Values.upstreams .Values.extraArgs .Values.config | toJson | lower -}}
{{- range regexFindAll "kubernetes://[a-z0-9.-]*" $settings -1 -}}
{{- $namespaces = append $namespaces ((split "." .)._1 | default $own) -}}
{{- end -}}
{{- $namespaces | uniq | sortAlpha | join " " -}}
{{- end }}
