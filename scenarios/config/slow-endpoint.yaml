# Only an address. Nothing here says which endpoints the service has.
listeners:
  - address: 127.0.0.1:8080
    routes:
      - {prefix: /, upstream: app}

upstreams:
  app:
    endpoints: [127.0.0.1:9001]
