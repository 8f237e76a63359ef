import { writeFiles } from './cluster.ts';

const SETTINGS = `apiVersion: v1
kind: ConfigMap
metadata: {name: {{ .Release.Name }}}
data: {color: {{ .Values.color }}, size: {{ .Values.size }}, shape: {{ .Values.shape }}}
`;

/** A chart with one ConfigMap named after the release, and any further files. Gives its folder. */
export function chart(files = {}, version = '1.0.0') {
  return writeFiles({
    'Chart.yaml': `apiVersion: v2\nname: sample\nversion: ${version}\n`,
    'values.yaml': 'color: red\nsize: small\nshape: round\n',
    'templates/settings.yaml': SETTINGS,
    ...files,
  });
}
