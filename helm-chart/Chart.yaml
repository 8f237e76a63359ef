apiVersion: v2
name: kubegate
description: An MCP server for Kubernetes that is safe to point at production
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: '>=1.25.0-0'
keywords:
  - helm
  - kubectl
  - kubernetes
  - mcp
