{{/* What Seawall's container has in every mode. */}}
{{- define "seawall.container" -}}
name: {{ lower .Chart.Name | quote }}
image: {{ print .Values.image.repository ":" (.Values.image.tag | default .Chart.AppVersion) | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy | quote }}
args:
  - proxy
  {{- include "seawall.trafficFlags" . | nindent 2 }}
  {{- include "seawall.processFlags" . | nindent 2 }}
{{- with .Values.env }}
env: {{- toYaml . | nindent 2 }}
{{- end }}
ports:
  {{- if ne .Values.mode "outbound" }}
  - {name: seawall, containerPort: {{ .Values.port }}}
  {{- end }}
  - {name: seawall-admin, containerPort: {{ .Values.adminPort }}}
{{- /* A sidecar's application starts only after this passes, so it must not need the application. */}}
startupProbe:
  httpGet: {path: /healthz, port: {{ .Values.adminPort }}}
  periodSeconds: 1
  failureThreshold: 60
livenessProbe:
  httpGet: {path: /healthz, port: {{ .Values.adminPort }}}
  timeoutSeconds: 5
readinessProbe:
  httpGet: {path: /readyz, port: {{ .Values.adminPort }}}
  periodSeconds: 2
  timeoutSeconds: 2
resources: {{- toYaml .Values.resources | nindent 2 }}
securityContext:
  runAsNonRoot: true
  readOnlyRootFilesystem: true
  allowPrivilegeEscalation: false
  capabilities: {drop: [ALL]}
  seccompProfile: {type: RuntimeDefault}
{{- $mounts := .Values.volumeMounts }}
{{- if .Values.config }}
{{- $mounts = append $mounts (dict "name" "config" "mountPath" "/etc/seawall" "readOnly" true) }}
{{- end }}
{{- with $mounts }}
volumeMounts: {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}

{{/* Where requests come from and where they go: a file, or else flags. */}}
{{- define "seawall.trafficFlags" -}}
{{- if .Values.config -}}
{{- include "seawall.checkConfig" . -}}
- --config=/etc/seawall/seawall.yaml
- --watch
{{- else -}}
{{- if not .Values.upstreams -}}
{{- fail "set upstreams, as in --set 'upstreams={kubernetes://orders:http}', or else config" -}}
{{- end -}}
{{- include "seawall.checkPorts" . -}}
{{- if eq .Values.mode "outbound" -}}
- --listen=127.0.0.1:{{ .Values.port }}
- --outbound
{{- else -}}
- {{ print "--listen=" .Values.bindAddress ":" .Values.port | quote }}
{{- end }}
{{- range .Values.upstreams }}
- {{ print "--upstream=" . | quote }}
{{- end }}
{{- with .Values.zone }}
- {{ print "--zone=" . | quote }}
{{- end }}
{{- range .Values.trustedPeers }}
- {{ print "--trusted-peer=" . | quote }}
{{- end }}
{{- range .Values.unguarded }}
- {{ print "--unguarded=" . | quote }}
{{- end }}
{{- /* YAML reads `off` as false. */}}
{{- with toString .Values.deadline | replace "false" "off" }}
- {{ print "--deadline=" . | quote }}
{{- end }}
{{- end }}
{{- end }}

{{- define "seawall.processFlags" -}}
- {{ print "--admin=" .Values.bindAddress ":" .Values.adminPort | quote }}
{{- if not .Values.config.name }}
- --name={{ include "seawall.name" . }}
{{- end }}
{{- if and .Values.threads (not .Values.config.threads) }}
- --threads={{ .Values.threads }}
{{- end }}
{{- /* An outbound sidecar gets SIGTERM only once its application has gone. */}}
{{- if ne .Values.mode "outbound" }}
- --drain-delay={{ .Values.drain.delaySeconds }}s
{{- end }}
- --drain-timeout={{ .Values.drain.timeoutSeconds }}s
{{- if eq .Values.mode "sidecar" }}
- --control=@{{ .Chart.Name }}
{{- end }}
{{- if .Values.observe }}
- --observe
{{- end }}
{{- if .Values.accessLog }}
- --access-log
{{- end }}
{{- range .Values.extraArgs }}
- {{ quote . }}
{{- end }}
{{- end }}

{{/* A pod's containers share its ports, and many applications listen on Seawall's default. */}}
{{- define "seawall.checkPorts" -}}
{{- if eq (toString .Values.port) (toString .Values.adminPort) -}}
{{- fail "port and adminPort must differ" -}}
{{- end -}}
{{- range $key := list "port" "adminPort" -}}
{{- $port := get $.Values $key -}}
{{- range $.Values.upstreams -}}
{{- if regexMatch (print `^([a-z0-9]+://)?((localhost|127\.0\.0\.1|\[::1\])?:)?` $port "$") (toString .) -}}
{{- fail (print "the application and Seawall cannot both listen on " $port "; give Seawall another " $key) -}}
{{- end -}}
{{- end -}}
{{- end -}}
{{- end }}

{{/* Refuses a `config` that the rest of the pod would not agree with. */}}
{{- define "seawall.checkConfig" -}}
{{- if ne .Values.mode "standalone" -}}
{{- fail "config is for mode: standalone; a sidecar takes upstreams and extraArgs" -}}
{{- end -}}
{{- range list "upstreams" "deadline" "zone" "trustedPeers" "unguarded" -}}
{{- if get $.Values . -}}
{{- fail (print . " does not go with config; move it into the configuration") -}}
{{- end -}}
{{- end -}}
{{- if hasKey .Values.config "drain" -}}
{{- fail "config.drain would not fit the pod's grace period; set drain.delaySeconds and drain.timeoutSeconds" -}}
{{- end -}}
{{- $address := print .Values.bindAddress ":" .Values.port -}}
{{- if not (contains (print $address "\"") (toJson .Values.config.listeners)) -}}
{{- fail (print "config needs a listener with the address " $address ", where the Service sends its traffic; or change port") -}}
{{- end -}}
{{- end }}
