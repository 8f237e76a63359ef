{{/* What files/fetch-kubeconfig.mjs runs, as JSON. It is empty for the providers that fetch nothing. */}}
{{- define "kubegate.fetchPlan" -}}
{{- $config := .Values.kubeconfig }}
{{- $sources := list }}
{{- if eq $config.provider "url" }}
  {{- range $config.url.configs }}
    {{- $args := list "--fail" "--silent" "--show-error" "--location" "--globoff" "--url" .url }}
    {{- $sources = append $sources (dict "name" .name "command" "curl" "args" (concat $args (.extraArgs | default list))) }}
  {{- end }}
{{- else if eq $config.provider "aws" }}
  {{- range $config.aws.clusters }}
    {{- $args := list "eks" "update-kubeconfig" (print "--name=" .clusterName) }}
    {{- with .region }}{{ $args = append $args (print "--region=" .) }}{{ end }}
    {{- with .roleArn }}{{ $args = append $args (print "--role-arn=" .) }}{{ end }}
    {{- $sources = append $sources (dict "name" .name "context" .name "command" "aws" "args" (concat $args (.extraArgs | default list))) }}
  {{- end }}
{{- else if eq $config.provider "gcp" }}
  {{- range $config.gcp.clusters }}
    {{- $args := list "container" "clusters" "get-credentials" .clusterName }}
    {{- $args = append $args (empty .zone | ternary (print "--region=" .region) (print "--zone=" .zone)) }}
    {{- if not (or .zone .region) }}{{ fail (printf "kubeconfig.gcp.clusters: %s needs a zone or a region." .name) }}{{ end }}
    {{- with .project }}{{ $args = append $args (print "--project=" .) }}{{ end }}
    {{- $sources = append $sources (dict "name" .name "context" .name "command" "gcloud" "args" (concat $args (.extraArgs | default list))) }}
  {{- end }}
{{- else if eq $config.provider "custom" }}
  {{- $sources = list (dict "name" "custom" "command" $config.custom.command "args" ($config.custom.args | default list)) }}
{{- end }}
{{- if $sources }}
  {{- $names := list }}
  {{- range $sources }}
    {{- if has .name $names }}{{ fail (printf "kubeconfig.%s has the name %s twice." $config.provider .name) }}{{ end }}
    {{- $names = append $names .name }}
  {{- end }}
  {{- $default := dig $config.provider "defaultContext" "" $config }}
  {{- if and $default (not (has $default $names)) }}
    {{- fail (printf "kubeconfig.%s.defaultContext is %s, but the clusters are named %s." $config.provider $default (join ", " $names)) }}
  {{- end }}
  {{- merge (dict "sources" $sources "defaultContext" $default) $config.initContainer | toJson }}
{{- end }}
{{- end }}

{{/* Where the kubeconfig is: {path, volume, mount}, as far as the provider has them. */}}
{{- define "kubegate.kubeconfig" -}}
{{- $config := .Values.kubeconfig }}
{{- if include "kubegate.fetchPlan" . }}
path: /kubeconfig/kubeconfig
volume: { name: kubegate-kubeconfig, emptyDir: { medium: Memory } }
mount: { name: kubegate-kubeconfig, mountPath: /kubeconfig, readOnly: true }
{{- else if eq $config.provider "content" }}
path: /var/run/secrets/kubegate/kubeconfig
{{- else if and (eq $config.provider "volume") $config.volume.volumeSpec }}
  {{- $path := $config.volume.path }}
  {{- $volume := merge (deepCopy $config.volume.volumeSpec) (dict "name" "kubeconfig") }}
  {{- $mount := mergeOverwrite (dict "readOnly" true) ($config.volume.volumeMountSpec | default dict) (pick $volume "name") }}
  {{- $isFile := not (empty $mount.subPath) }}
  {{- if not $mount.mountPath }}
    {{- $path = $path | default "/kubeconfig/config" }}
    {{- $_ := set $mount "mountPath" (ternary $path (dir $path) $isFile) }}
  {{- end }}
  {{- $path = $path | default (ternary $mount.mountPath (print $mount.mountPath "/config") $isFile) }}
  {{- dict "path" $path "volume" $volume "mount" $mount | toYaml }}
{{- else if eq $config.provider "volume" }}
path: {{ quote $config.volume.path }}
{{- end }}
{{- end }}
