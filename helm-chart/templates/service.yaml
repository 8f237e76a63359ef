{{- if ne .Values.transport.mode "stdio" }}
{{- $service := .Values.transport.service }}
apiVersion: v1
kind: Service
{{ include "kubegate.metadata" (dict "root" . "annotations" $service.annotations) }}
spec:
  type: {{ $service.type }}
  {{- if eq .Values.transport.mode "sse" }}
  # An SSE session lives in one replica.
  sessionAffinity: ClientIP
  {{- end }}
  selector: {{- include "kubegate.selector" . | nindent 4 }}
  ports:
    - name: http
      port: {{ $service.port }}
      targetPort: http
{{- end }}
