{{- if .Values.serviceAccount.create }}
apiVersion: v1
kind: ServiceAccount
{{ include "kubegate.metadata" (dict "root" . "name" (include "kubegate.serviceAccount" .) "annotations" .Values.serviceAccount.annotations) }}
automountServiceAccountToken: {{ .Values.serviceAccount.automount }}
{{- end }}
