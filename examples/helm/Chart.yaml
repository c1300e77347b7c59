apiVersion: v2
name: shop
description: An application with Seawall as its sidecar
version: 1.0.0
dependencies:
  - {name: seawall, version: 0.1.0, repository: file://../../deploy/helm}
