{{/* The lowest level of access that has all these tools. Takes {root, patterns, setting}. */}}
{{- define "kubegate.accessOfTools" -}}
{{- $needed := list }}
{{- range $pattern := .patterns }}
  {{- $regex := lower $pattern | regexQuoteMeta | replace "\\*" ".*" | replace "\\?" "." | printf "^%s$" }}
  {{- $matched := list }}
  {{- range $tool, $level := $.root.Files.Get "files/tools.json" | fromJson }}
    {{- if regexMatch $regex $tool }}{{ $matched = append $matched $level }}{{ end }}
  {{- end }}
  {{- if not $matched }}{{ fail (printf "%s names an unknown tool: %s." $.setting $pattern) }}{{ end }}
  {{- $needed = concat $needed $matched }}
{{- end }}
{{- if has "full" $needed }}full{{ else if has "non-destructive" $needed }}non-destructive{{ else }}read-only{{ end }}
{{- end }}

{{/* The level of the tools and the role. Two values that contradict each other stop the install. */}}
{{- define "kubegate.access" -}}
{{- $security := .Values.security }}
{{- $rank := dict "read-only" 0 "non-destructive" 1 "full" 2 }}
{{- $level := .Values.access }}
{{- $setBy := printf "access: %s" $level }}
{{- if or $security.allowOnlyReadonly $security.allowOnlyNonDestructive }}
  {{- $mode := empty $security.allowOnlyReadonly | ternary "non-destructive" "read-only" }}
  {{- $flag := empty $security.allowOnlyReadonly | ternary "security.allowOnlyNonDestructive" "security.allowOnlyReadonly" }}
  {{- if not $level }}
    {{- $level = $mode }}
    {{- $setBy = $flag }}
  {{- else if gt (get $rank $level) (get $rank $mode) }}
    {{- fail (printf "%s contradicts %s. Remove one of them." $setBy $flag) }}
  {{- end }}
{{- end }}
{{- if $security.allowedTools }}
  {{- $patterns := $security.allowedTools | nospace | splitList "," | compact }}
  {{- /* The server takes a blank list for no limit at all. */}}
  {{- if not $patterns }}{{ fail "security.allowedTools must name a tool, or be empty." }}{{ end }}
  {{- $needed := include "kubegate.accessOfTools" (dict "root" . "patterns" $patterns "setting" "security.allowedTools") }}
  {{- if and $level (gt (get $rank $needed) (get $rank $level)) }}
    {{- fail (printf "security.allowedTools needs %s access, which %s rules out. Change one of them." $needed $setBy) }}
  {{- end }}
  {{- $level = $level | default $needed }}
{{- end }}
{{- $level | default (eq (toJson $security.allowOnlyReadonly) "false" | ternary "full" "read-only") }}
{{- end }}

{{- define "kubegate.rules" -}}
{{- $rbac := .Values.rbac }}
{{- $rules := $rbac.useLegacyRules | ternary $rbac.legacyRules $rbac.rules | default list }}
{{- if not $rules }}
  {{- $level := include "kubegate.access" . }}
  {{- $byLevel := .Files.Get "files/rules.yaml" | fromYaml }}
  {{- $included := true }}
  {{- range list "read-only" "non-destructive" "full" }}
    {{- if $included }}
      {{- $rules = concat $rules (get $byLevel .) }}
      {{- if not $.Values.namespaces }}{{ $rules = concat $rules (dig "cluster-wide" . list $byLevel) }}{{ end }}
    {{- end }}
    {{- $included = and $included (ne . $level) }}
  {{- end }}
{{- end }}
{{- concat $rules ($rbac.extraRules | default list) | toYaml }}
{{- end }}

{{/* A role and its binding to the server's account. Takes {root, rules, purpose, namespace?}. */}}
{{- define "kubegate.grant" }}
{{- $root := .root }}
{{- $kind := empty .namespace | ternary "ClusterRole" "Role" }}
{{- $name := printf "%s:%s:%s" $root.Release.Namespace (include "kubegate.fullname" $root) .purpose }}
{{- $metadata := dict "root" $root "name" $name "namespace" .namespace "clusterWide" (empty .namespace) "annotations" $root.Values.rbac.annotations }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
{{ include "kubegate.metadata" $metadata }}
rules: {{- toYaml .rules | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
{{ include "kubegate.metadata" $metadata }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ quote $name }}
subjects:
  - kind: ServiceAccount
    name: {{ include "kubegate.serviceAccount" $root | quote }}
    namespace: {{ quote $root.Release.Namespace }}
{{- end }}
