# yaml-language-server: $schema=../../schemas/policy.schema.json
# A team works freely in its own namespaces, sees the nodes, and cannot widen its own rights or quotas.
version: 1
default: deny
rules:
  - name: the team's namespaces
    effect: allow
    namespaces: [payments, payments-*]
  - name: see the cluster
    effect: allow
    verbs: [read]
    resources: [nodes, storageclasses, ingressclasses]
  - name: the platform team owns these
    effect: deny
    verbs: [write]
    resources: [namespaces, resourcequotas, limitranges, '*.rbac.authorization.k8s.io']
