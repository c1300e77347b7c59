# docs/kubernetes.md shows how these are used.

# standalone: a Deployment and a Service of Seawall's own.
# sidecar: in a pod of yours, in front of its application.
# outbound: in a pod of yours, for its application's calls to one dependency.
mode: standalone

image:
  repository: seawall
  tag: ""  # The chart's appVersion.
  pullPolicy: IfNotPresent

# Where requests go, as for --upstream: kubernetes://orders:http, or the application's port.
upstreams: []
# "[::]" in a cluster whose pods have IPv6 addresses.
bindAddress: 0.0.0.0
port: 8080
# For probes and metrics.
adminPort: 9901

# Refuse nothing, and log what would have been refused.
observe: false
# Such as 2s. Empty for Seawall's default.
deadline: ""
# Prefer the pods of a Service that are in this zone. As in any value, ${NAME} is taken from env.
zone: ""
# The networks of the proxies in front, such as the ingress controller's pods. They must remove a
# client's Seawall-* headers: see docs/recipes/README.md.
trustedPeers: []
# Path prefixes that are never refused, such as that of the application's probes.
unguarded: []
accessLog: false
# Without this or a CPU limit, there would be one for each of the node's processors.
threads: 2
extraArgs: []
# As in a container's spec. SEAWALL_ADMIN_TOKEN turns the admin controls on.
env: []
volumeMounts: []

drain:
  # How long a terminating pod serves as usual, while its callers learn that it is leaving.
  delaySeconds: 5
  # How long the requests under way then have.
  timeoutSeconds: 20

resources:
  requests: {cpu: 100m, memory: 64Mi}
  # Seawall sheds requests before it reaches this.
  limits: {memory: 256Mi}

# The pod's service account. A standalone proxy gets one of its own if this is empty.
serviceAccountName: ""
rbac:
  # A Role for EndpointSlices in the namespace of each Service that an upstream names.
  create: true
  # Further namespaces, for Services that a variable names.
  namespaces: []

# For the Prometheus Operator. The pods have prometheus.io annotations in any case.
podMonitor:
  create: false
  labels: {}

# The rest is for a standalone proxy only.

# A whole configuration file, in place of upstreams, deadline, zone, trustedPeers and unguarded.
config: {}
replicas: 2
service:
  type: ClusterIP
  port: 80
imagePullSecrets: []
volumes: []
podAnnotations: {}
nodeSelector: {}
tolerations: []
