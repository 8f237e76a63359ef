apiVersion: v1
kind: Secret
{{ include "kubegate.metadata" (dict "root" .) }}
type: Opaque
data:
  {{- range $key, $value := include "kubegate.secretData" . | fromJson }}
  {{ quote $key }}: {{ b64enc $value | quote }}
  {{- end }}
