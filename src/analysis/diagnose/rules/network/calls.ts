// The Services that workloads are set up to call. The model finds every host in their settings; an alarm needs more,
// so this keeps those that are plainly addresses, with the setting that holds each.
import { cached, groupBy, uniqueBy } from '../../../../collections.ts';
import type { Snapshot } from '../../../../inventory/snapshot.ts';
import { addressesIn, servicesAt } from '../../../../model/addresses.ts';
import { isKind, ofKind } from '../../../../model/kinds.ts';
import type { ConfigMap, Service } from '../../../../model/kubernetes.ts';
import { type KubeObject, nameOf, namespaceOf } from '../../../../model/object.ts';
import { containersOf } from '../../../../model/pods.ts';
import { podReferences, type Reference, referenceId, referenceOf } from '../../../../model/references.ts';
import { templateOf } from '../../../../model/workloads.ts';
import { activeRunners } from '../mounts.ts';

export interface Setting {
  /** The variable's or the key's name. Empty for an argument. */
  name: string;
  value: string;
  /** Such as "env CART_URL". */
  where: string;
  /** The container whose `env` holds it. */
  container?: string;
  configMap?: ConfigMap;
}

export interface NetworkCall {
  caller: KubeObject;
  host: string;
  service: Reference;
  port: number | undefined;
  /** The setting that holds the host, and the one that holds the port if that is another. */
  setting: Setting;
  portSetting?: Setting | undefined;
  /** The port is only the default of the URL's scheme. */
  isPortImplied: boolean;
  /** The setting is a whole file, which may hold examples and sections that are switched off. */
  isInFile: boolean;
}

const HOST_KEY = /(host(name)?|addr(ess)?)$/i;
/** Names that a program calls itself by or accepts, rather than calls. */
const NOT_A_TARGET =
  /no_?proxy|allowed|cors|origin|advertis|listen|bind|issuer|audience|external|public|redirect|root_?url|^hostname$|virtual/i;
const SCHEME_PORTS: Record<string, number> = { http: 80, ws: 80, https: 443, wss: 443 };

function settingsOf(snapshot: Snapshot, runner: KubeObject): Setting[] {
  const containers = containersOf(templateOf(runner)).filter(({ role }) => role !== 'init container');
  const inSpec = containers.flatMap(({ name: container, spec: { env = [], command = [], args = [] } }) => [
    // Of two variables with one name, the later counts.
    ...uniqueBy(env.toReversed(), ({ name }) => name).map(({ name, value = '' }) => ({
      name,
      value,
      where: `env ${name}`,
      container,
    })),
    ...[...command, ...args].map((value) => ({ name: '', value, where: `the arguments of container ${container}` })),
  ]);
  const isOverridden = (name: string): boolean => inSpec.some((setting) => setting.name === name && setting.value);
  const inConfigMaps = podReferences(runner).flatMap((reference) =>
    ofKind(snapshot.found([reference]), 'ConfigMap').flatMap((configMap) =>
      Object.entries(configMap.data ?? {})
        .filter(([name]) => (reference.keys.length === 0 ? !isOverridden(name) : reference.keys.includes(name)))
        .map(([name, value]) => ({ name, value, where: `key ${name} of ConfigMap ${nameOf(configMap)}`, configMap })),
    ),
  );
  return [...inSpec, ...inConfigMaps];
}

/** Whether the settings switch off the feature that this one belongs to, as TRACING_ENABLED=false does for TRACING_URL. */
function isSwitchedOff({ name }: Setting, settings: readonly Setting[]): boolean {
  const words = name.toUpperCase().split('_');
  return settings.some((other) => {
    const feature = other.name.toUpperCase().split('_');
    const off = feature.some((word) => /^ENABLED?$/.test(word))
      ? /^(false|0|no|off)$/i
      : feature.some((word) => /^DISABLED?$/.test(word)) && /^(true|1|yes)$/i;
    return off && off.test(other.value) && feature.includes(words[0] ?? '');
  });
}

function serviceFor(snapshot: Snapshot, host: string, runner: KubeObject): Reference | undefined {
  const { services, certain } = servicesAt(host, namespaceOf(runner));
  if (certain || !host.includes('.')) return services[0];
  // A dotted name is the cluster's only if its Service or its namespace is known. Many a namespace is called dev or app.
  const isKnown = ({ namespace = '' }: Reference): boolean =>
    namespace !== namespaceOf(runner)
      ? snapshot.hasNamespace(namespace) && !/^(dev|app|io|ai|cloud|tech)$/.test(namespace)
      : host.endsWith(`.${namespace}`);
  return services.find((service) => snapshot.find(service)) ?? services.find(isKnown);
}

function callsIn(
  snapshot: Snapshot,
  caller: KubeObject,
  setting: Setting,
  settings: readonly Setting[],
): NetworkCall[] {
  const { name, where } = setting;
  if (!/[:.]/.test(setting.value) && !HOST_KEY.test(name)) return [];
  if (NOT_A_TARGET.test(name || (/^--?[\w.-]+=/.exec(setting.value)?.[0] ?? ''))) return [];
  const value = setting.value.replaceAll(/^[ \t]*(#|\/\/|;|<!--).*$/gm, '');
  const isInFile = setting.configMap !== undefined && value.trim().includes('\n');
  const aliases = templateOf(caller).spec?.hostAliases?.flatMap(({ hostnames = [] }) => hostnames) ?? [];
  return addressesIn(value, name, where).flatMap(({ host, port }): NetworkCall | [] => {
    const service = serviceFor(snapshot, host, caller);
    if (!service || aliases.includes(host) || value.includes(`upstream ${host}`) || isSwitchedOff(setting, settings)) {
      return [];
    }
    const [, scheme = '', rest] =
      new RegExp(`\\b([a-z]+)://${host.replaceAll('.', '\\.')}(/|$|["'\\s;])?`).exec(value) ?? [];
    const isBare = value.trim() === host && HOST_KEY.test(name);
    if (!port && !scheme && !isBare && !host.includes('.svc')) return [];
    const portName = name.replace(HOST_KEY, 'PORT').toUpperCase();
    const portSetting = isBare
      ? settings.find((other) => other.name.toUpperCase() === portName && /^\d+$/.test(other.value))
      : undefined;
    const given = port ?? (portSetting && Number(portSetting.value));
    const implied = rest === undefined ? undefined : SCHEME_PORTS[scheme];
    return { caller, host, service, port: given ?? implied, setting, portSetting, isPortImplied: !given, isInFile };
  });
}

const running = new WeakMap<Snapshot, Set<KubeObject>>();
const known = new WeakMap<Snapshot, Map<KubeObject, NetworkCall[]>>();

function callers(snapshot: Snapshot): Set<KubeObject> {
  return cached(running, snapshot, () => new Set(activeRunners(snapshot)));
}

/** None, unless it is meant to run. Several rules ask, so they are worked out once. */
export function callsFrom(snapshot: Snapshot, caller: KubeObject): NetworkCall[] {
  if (!callers(snapshot).has(caller)) return [];
  const byCaller = cached(known, snapshot, () => new Map<KubeObject, NetworkCall[]>());
  return cached(byCaller, caller, () => {
    const settings = settingsOf(snapshot, caller);
    const found = settings.flatMap((setting) => callsIn(snapshot, caller, setting, settings));
    return uniqueBy(found, ({ service, port, isInFile }) => `${referenceId(service)}:${port}:${isInFile}`);
  });
}

export function callsOf(snapshot: Snapshot): NetworkCall[] {
  return [...callers(snapshot)].flatMap((caller) => callsFrom(snapshot, caller));
}

const byService = new WeakMap<Snapshot, Map<string, NetworkCall[]>>();

/** The workloads that call a Service, and the Ingresses and routes that send traffic to it. */
export function clientsOf(snapshot: Snapshot, service: Service): KubeObject[] {
  const reference = referenceOf(service);
  const own = snapshot.graph.selectedBy(service);
  const calls = cached(byService, snapshot, () => groupBy(callsOf(snapshot), (call) => referenceId(call.service)));
  const clients = (calls.get(referenceId(reference)) ?? [])
    .map(({ caller }) => caller)
    .filter((caller) => !own.includes(caller));
  const routes = snapshot.graph
    .usedBy(reference)
    .flatMap(({ how, from }) => (how === 'backend' ? (snapshot.find(from) ?? []) : []))
    .filter(
      (object) => !isKind(object, 'APIService', 'ValidatingWebhookConfiguration', 'MutatingWebhookConfiguration'),
    );
  return [...new Set([...clients, ...routes])];
}
