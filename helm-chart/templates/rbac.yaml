{{- if .Values.rbac.create }}
{{- $rules := include "kubegate.rules" . | fromYamlArray }}
{{- range .Values.namespaces | default (list "") | uniq }}
{{- include "kubegate.grant" (dict "root" $ "rules" $rules "purpose" "tools" "namespace" .) }}
{{- end }}
{{- end }}
