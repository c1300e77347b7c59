{{- if .Values.rbac.create }}
{{- /* Releases of one name in several namespaces may all watch the same one. */}}
{{- $name := print .Release.Namespace "." (include "seawall.name" .) }}
{{- range include "seawall.watchedNamespaces" . | splitList " " | compact }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name | quote }}
  namespace: {{ quote . }}
  labels: {{- include "seawall.labels" $ | nindent 4 }}
rules:
  - {apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $name | quote }}
  namespace: {{ quote . }}
  labels: {{- include "seawall.labels" $ | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name | quote }}}
subjects:
  - kind: ServiceAccount
    name: {{ include "seawall.serviceAccountName" $ | quote }}
    namespace: {{ $.Release.Namespace | quote }}
{{- end }}
{{- end }}
