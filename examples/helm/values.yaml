image: shop:1.0.0

seawall:
  mode: sidecar
  upstreams: [9000]
  unguarded: [/healthz]
