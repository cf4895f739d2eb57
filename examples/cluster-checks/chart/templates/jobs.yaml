{{- range $key, $check := .Values.health_checks }}
{{- $name := replace "_" "-" $key }}
{{- $stem := printf "%s/%s" $.Values.label_prefix $name }}
{{- range $node := (lookup "v1" "Node" "" "").items }}
{{- if and $check.run_check (eq (get $node.metadata.labels (print $stem "-test")) "true") }}
{{- $registry := required "set registry" $.Values.registry }}
{{- $tag := required (printf "set health_checks.%s.image.tag" $key) $check.image.tag }}
---
apiVersion: batch/v1
kind: Job
metadata:
  # A Job cannot be changed or run again, so each revision makes new ones.
  name: {{ $name }}-{{ $.Release.Revision }}-{{ sha1sum $node.metadata.name | trunc 8 }}
spec:
  backoffLimit: 1
  template:
    spec:
      nodeName: {{ $node.metadata.name | quote }}
      serviceAccountName: {{ $.Release.Name }}
      restartPolicy: Never
      volumes:
      - {name: results, emptyDir: {}}
      initContainers:
      - name: check
        image: {{ $registry }}/{{ $name }}:{{ $tag }}
        imagePullPolicy: Always  # building a commit again moves its tag
        # A failed check must not stop the pod, which has yet to report it.
        command:
        - sh
        - -c
        - if sh /check.sh >/results/values; then echo pass; else echo fail; fi >/results/result
        env:
        {{- range $variable, $value := $check.env }}
        - {name: {{ $variable }}, value: {{ quote $value }}}
        {{- end }}
        volumeMounts:
        - {name: results, mountPath: /results}
      containers:
      - name: report
        image: {{ $registry }}/health-runner:{{ $tag }}
        imagePullPolicy: Always
        env:
        - {name: NODE, value: {{ $node.metadata.name | quote }}}
        - {name: LABEL_STEM, value: {{ $stem }}}
        volumeMounts:
        - {name: results, mountPath: /results}
{{- end }}
{{- end }}
{{- end }}
