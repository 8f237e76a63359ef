# yaml-language-server: $schema=../../schemas/policy.schema.json
# On call in production: look at anything but Secrets, restart freely, and ask before a rollback or a pod's deletion.
version: 1
default: deny
rules:
  - name: look around
    effect: allow
    verbs: [read]
  - name: never read Secrets
    effect: deny
    resources: [secrets]
  - name: restart workloads
    effect: allow
    verbs: [restart]
  - name: ask before a rollback
    effect: confirm
    verbs: [rollback]
    resources: [deployments, statefulsets, daemonsets]
  - name: ask before deleting a pod
    effect: confirm
    verbs: [delete]
    resources: [pods]
  - name: leave the system alone
    effect: deny
    verbs: [write]
    namespaces: [kube-*]
