{{- $budget := .Values.podDisruptionBudget }}
{{- if $budget.enabled }}
apiVersion: policy/v1
kind: PodDisruptionBudget
{{ include "kubegate.metadata" (dict "root" .) }}
spec:
  {{- if has (toJson $budget.maxUnavailable) (list "null" `""`) }}
  minAvailable: {{ toJson $budget.minAvailable }}
  {{- else }}
  maxUnavailable: {{ toJson $budget.maxUnavailable }}
  {{- end }}
  selector:
    matchLabels: {{- include "kubegate.selector" . | nindent 6 }}
{{- end }}
