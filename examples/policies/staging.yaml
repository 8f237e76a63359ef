# yaml-language-server: $schema=../../schemas/policy.schema.json
# Anything goes in staging, after a question before data is lost. Every other context is read-only.
version: 1
default: deny
rules:
  - name: read everywhere
    effect: allow
    verbs: [read]
  - name: staging is open
    effect: allow
    contexts: [staging, staging-*]
  - name: ask before losing data
    effect: confirm
    contexts: [staging, staging-*]
    verbs: [delete]
    resources: [namespaces, persistentvolumeclaims, persistentvolumes, customresourcedefinitions]
