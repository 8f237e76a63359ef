{{- define "kubegate.name" -}}
{{ .Values.nameOverride | default .Chart.Name | trunc 58 | trimSuffix "-" }}
{{- end }}

{{- define "kubegate.fullname" -}}
{{- $name := include "kubegate.name" . }}
{{- $usual := contains $name .Release.Name | ternary .Release.Name (printf "%s-%s" .Release.Name $name) }}
{{- .Values.fullnameOverride | default $usual | trunc 63 | trimSuffix "-" }}
{{- end }}

{{- define "kubegate.serviceAccount" -}}
{{ .Values.serviceAccount.name | default (ternary (include "kubegate.fullname" .) "default" .Values.serviceAccount.create) }}
{{- end }}

{{- define "kubegate.image" -}}
{{- $provider := .Values.kubeconfig.provider }}
{{- $variant := has $provider (list "aws" "gcp") | ternary (printf "-%s" $provider) "" }}
{{- .Values.image.repository }}:{{ .Values.image.tag | default (print .Chart.AppVersion $variant) }}
{{- end }}

{{- define "kubegate.selector" -}}
app.kubernetes.io/name: {{ include "kubegate.name" . | quote }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/* The test pod has another name, so that the Service does not select it. */}}
{{- define "kubegate.testSelector" -}}
app.kubernetes.io/name: {{ include "kubegate.name" . }}-test
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/* Takes {root, labels?, annotations?}, and adds the release's own to them. */}}
{{- define "kubegate.marks" -}}
{{- $root := .root }}
{{- $own := include "kubegate.selector" $root | fromYaml }}
{{- $_ := set $own "app.kubernetes.io/version" $root.Chart.AppVersion }}
{{- $_ = set $own "app.kubernetes.io/managed-by" $root.Release.Service -}}
labels: {{- mergeOverwrite (dict) ($root.Values.commonLabels | default dict) $own (.labels | default dict) | toYaml | nindent 2 }}
{{- with mergeOverwrite (dict) ($root.Values.commonAnnotations | default dict) (.annotations | default dict) }}
annotations: {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}

{{/* An object's metadata. Takes {root, name?, namespace?, clusterWide?, labels?, annotations?}. */}}
{{- define "kubegate.metadata" -}}
metadata:
  name: {{ .name | default (include "kubegate.fullname" .root) | quote }}
  {{- if not .clusterWide }}
  namespace: {{ .namespace | default .root.Release.Namespace | quote }}
  {{- end }}
  {{- include "kubegate.marks" . | nindent 2 }}
{{- end }}

{{/* A scalar as text. toString would write 5000000 as 5e+06. */}}
{{- define "kubegate.text" -}}
{{ if kindIs "string" . }}{{ . }}{{ else }}{{ toJson . }}{{ end }}
{{- end }}
