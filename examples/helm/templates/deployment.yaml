{{- $seawall := .Subcharts.seawall -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: shop
spec:
  replicas: 2
  selector:
    matchLabels: {app: shop}
  template:
    metadata:
      labels:
        app: shop
        {{- include "seawall.podLabels" $seawall | nindent 8 }}
      annotations:
        {{- include "seawall.podAnnotations" $seawall | nindent 8 }}
    spec:
      terminationGracePeriodSeconds: {{ include "seawall.gracePeriodSeconds" $seawall }}
      initContainers:
        {{- include "seawall.sidecar" $seawall | nindent 8 }}
      containers:
        - name: shop
          image: {{ .Values.image | quote }}
          readinessProbe:
            httpGet: {path: /healthz, port: {{ .Values.seawall.port }}}
          lifecycle:
            {{- include "seawall.appLifecycle" $seawall | nindent 12 }}
