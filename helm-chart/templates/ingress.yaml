{{- $ingress := .Values.transport.ingress }}
{{- if $ingress.enabled }}
apiVersion: networking.k8s.io/v1
kind: Ingress
{{ include "kubegate.metadata" (dict "root" . "annotations" $ingress.annotations) }}
spec:
  {{- with $ingress.className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  {{- with $ingress.tls }}
  tls: {{- toYaml . | nindent 4 }}
  {{- end }}
  rules:
    {{- range $ingress.hosts }}
    - host: {{ .host | default "" | quote }}
      http:
        paths:
          {{- range .paths | default (list dict) }}
          - path: {{ .path | default "/" | toJson }}
            pathType: {{ .pathType | default "Prefix" }}
            backend:
              service:
                name: {{ include "kubegate.fullname" $ | quote }}
                port:
                  number: {{ $.Values.transport.service.port }}
          {{- end }}
    {{- end }}
{{- end }}
