apiVersion: v2
name: seawall
description: Keeps a local failure local, as a proxy of its own or as a sidecar
type: application
version: 0.1.0
appVersion: 0.1.0
