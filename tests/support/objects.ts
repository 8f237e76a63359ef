import { IMAGE } from './cluster.ts';

export const STAY = 'trap exit TERM; sleep 86400 & wait';

export function container(script = STAY, fields = {}) {
  return { name: 'app', image: IMAGE, command: ['sh', '-c', script], ...fields };
}

export function podSpec(script, fields = {}) {
  return { terminationGracePeriodSeconds: 0, containers: [container(script)], ...fields };
}

export function pod(name, spec = podSpec(), labels = { app: name }) {
  return { apiVersion: 'v1', kind: 'Pod', metadata: { name, labels }, spec };
}

/** A pod that no scheduler takes, so that it costs the node nothing. */
export function idlePod(name, labels) {
  return pod(name, podSpec(STAY, { schedulerName: 'none' }), labels);
}

export function deployment(name, spec = podSpec(), replicas = 1) {
  const labels = { app: name };
  return {
    apiVersion: 'apps/v1',
    kind: 'Deployment',
    metadata: { name, labels },
    spec: { replicas, selector: { matchLabels: labels }, template: { metadata: { labels }, spec } },
  };
}

export function configMap(name, data = { key: 'value' }, metadata = {}) {
  return { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name, ...metadata }, data };
}

export function secret(name, stringData, metadata = {}) {
  return { apiVersion: 'v1', kind: 'Secret', metadata: { name, ...metadata }, stringData };
}

/** A CRD of the kind Widget, in a group of the caller's own. */
export function widgetDefinition(group, fields = {}) {
  const version = {
    name: 'v1',
    served: true,
    storage: true,
    schema: { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } },
    additionalPrinterColumns: [
      { name: 'Size', type: 'integer', jsonPath: '.spec.size' },
      { name: 'Owner Team', type: 'string', jsonPath: '.spec.team' },
    ],
  };
  return {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: `widgets.${group}` },
    spec: {
      group,
      scope: 'Namespaced',
      names: { plural: 'widgets', kind: 'Widget', shortNames: ['wg'] },
      versions: [version],
      ...fields,
    },
  };
}
