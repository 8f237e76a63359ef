{{- $policy := .Values.networkPolicy }}
{{- if $policy.enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
{{ include "kubegate.metadata" (dict "root" .) }}
spec:
  podSelector:
    matchLabels: {{- include "kubegate.selector" . | nindent 6 }}
  policyTypes: [Ingress, Egress]
  ingress:
    - from:
        - podSelector:
            matchLabels: {{- include "kubegate.testSelector" . | nindent 14 }}
      ports: [{ port: http }]
    {{- with $policy.ingress }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
  egress:
    {{- if $policy.dns.enabled }}
    - ports: [{ port: 53, protocol: UDP }, { port: 53, protocol: TCP }]
    {{- end }}
    {{- if $policy.kubernetesApi.enabled }}
    - ports: [{ port: 443 }, { port: 6443 }]
    {{- end }}
    {{- if $policy.cloudProviderApi.enabled }}
    - ports: [{ port: 443 }]
    {{- end }}
    {{- if $policy.metadata.enabled }}
    # The instance metadata service, EKS Pod Identity and GKE Workload Identity.
    - to:
        - ipBlock: { cidr: 169.254.169.254/32 }
        - ipBlock: { cidr: 169.254.170.23/32 }
        - ipBlock: { cidr: 169.254.169.252/32 }
      ports: [{ port: 80 }, { port: 988 }]
    {{- end }}
    {{- with $policy.egress }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
{{- end }}
