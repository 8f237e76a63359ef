// Workloads that are pointed at a Service or port that is not there, or that cannot look its name up.
import { uniqueBy } from '../../../../collections.ts';
import { MISSING, type Snapshot } from '../../../../inventory/snapshot.ts';
import { servicesAt } from '../../../../model/addresses.ts';
import { isKind } from '../../../../model/kinds.ts';
import type { PodTemplateSpec, Service } from '../../../../model/kubernetes.ts';
import { type KubeObject, nameOf, namespaceOf, uidOf } from '../../../../model/object.ts';
import { isLive, isReady } from '../../../../model/pods.ts';
import { type Reference, referenceId } from '../../../../model/references.ts';
import { podSelectorOf, templateOf } from '../../../../model/workloads.ts';
import { alarmsIn, type Explanation, type Fault, someOf, titleOf } from '../../finding.ts';
import { create, type Fix, orElse, patch, patchPodSpec } from '../../fix.ts';
import { nearNames, onlyOne } from '../../near-names.ts';
import { defineRule, NAMESPACES, WORKLOADS } from '../../rule.ts';
import { serviceManifest, setTo } from './address-fixes.ts';
import { type NetworkCall, callsFrom, callsOf } from './calls.ts';
import { mentionsPort } from './ports.ts';

const PRIVATE_ADDRESS = /^(10|127|169\.254|192\.168|172\.(1[6-9]|2\d|3[01])|100\.(6[4-9]|[7-9]\d|1[01]\d|12[0-7]))\.|:/;

export const MAY_BE_UNUSED = 'that is harmless if it does not use this address';

/** Healthy installs often name optional Services that were left out, so an alarm needs a sign that this one is meant. */
function missingService(snapshot: Snapshot, call: NetworkCall, isFailing: boolean): Explanation | undefined {
  const { caller, host, service, port, setting, isInFile } = call;
  const offers = (other: Service): boolean => !port || (other.spec?.ports ?? []).some((each) => each.port === port);
  const services = snapshot.all('Service');
  const beside = services.filter(
    (other) => namespaceOf(other) === service.namespace && !snapshot.graph.selectedBy(other).includes(caller),
  );
  const near = nearNames(service.name, beside.filter(offers).map(nameOf));
  const elsewhere = services.filter((other) => nameOf(other) === service.name);
  const workload = snapshot
    .all('Deployment', 'StatefulSet', 'DaemonSet')
    .find((other) => other !== caller && namespaceOf(other) === service.namespace && nameOf(other) === service.name);
  const isMeant = near.length + elsewhere.length > 0 || workload !== undefined;
  if (!isMeant && (isInFile || !(setting.name || /:\/\/|\.svc/.test(setting.value)))) return undefined;

  const [meantName, meantHome] = [onlyOne(near), onlyOne(elsewhere.map(namespaceOf))];
  const meant = meantName ? host.replace(service.name, meantName) : meantHome && `${service.name}.${meantHome}`;
  const repoint = setTo(
    meant ? `If ${meant} is meant` : `Correct the address in ${setting.where}`,
    caller,
    setting,
    host,
    meant,
  );
  const provide = (advice: string): Fix =>
    create(
      advice,
      service.namespace,
      workload ? serviceManifest(workload, service.name, port) : `<Service ${service.name}>`,
    );
  const place = service.namespace === namespaceOf(caller) ? '' : ` in namespace ${service.namespace}`;
  const isAlarm = isMeant || isFailing || servicesAt(host, undefined).certain;
  return {
    severity: isAlarm ? 'WARNING' : 'INFO',
    cause: `it is pointed at ${host} (${setting.where}), but Service ${service.name} does not exist${place}${near.length > 0 ? `; a near name: ${someOf(near)}` : ''}`,
    evidence: [
      elsewhere.length > 0 &&
        `a Service of that name is in namespace ${someOf(elsewhere.flatMap((other) => namespaceOf(other) ?? []))}`,
      workload && `${titleOf(workload)} exists`,
      isAlarm ? 'inferred from its settings' : MAY_BE_UNUSED,
    ],
    sharedCause: referenceId(service),
    lacks: service,
    fix:
      workload && !meant
        ? provide(`Create Service ${service.name}`)
        : orElse(repoint, provide(`Or create Service ${service.name}`)),
  };
}

function wrongPort(call: NetworkCall, service: Service): Explanation | undefined {
  const { caller, host, port, setting, portSetting, isPortImplied, isInFile } = call;
  const { type, clusterIP, ports = [] } = service.spec ?? {};
  const offered = ports.map((each) => each.port);
  // A headless Service only gives out its pods' addresses.
  if (!port || type === 'ExternalName' || clusterIP === 'None' || offered.includes(port)) return undefined;
  // The program may add the port from another setting.
  const isElsewhere = (each: number): boolean =>
    JSON.stringify(setting.configMap?.data ?? '').includes(String(each)) || mentionsPort(withoutPorts(caller), each);
  if (isPortImplied && (isInFile || offered.some(isElsewhere))) return undefined;
  const meant = ports.find(({ targetPort }) => targetPort === port)?.port ?? onlyOne(offered);
  const advice = 'Use a port of the Service';
  return {
    severity: 'WARNING',
    cause: `it is pointed at ${host}:${port} (${(portSetting ?? setting).where}), but ${titleOf(service)} has no port ${port}, only ${someOf(offered, 10)}`,
    evidence: [isPortImplied ? `the URL has no port, so ${port} is used` : 'inferred from its settings'],
    sharedCause: `${uidOf(service)}:${port}`,
    fix: portSetting
      ? setTo(advice, caller, portSetting, String(port), meant?.toString())
      : setTo(
          advice,
          caller,
          setting,
          isPortImplied ? host : `${host}:${port}`,
          meant ? `${host}:${meant}` : undefined,
        ),
  };
}

/** A caller's own ports say nothing of the port that it calls. */
function withoutPorts(caller: KubeObject): PodTemplateSpec {
  const containers = templateOf(caller).spec?.containers?.map(({ name, env }) => ({
    name,
    env: env?.filter((each) => /._PORT$/i.test(each.name)),
  }));
  return { spec: { containers } };
}

function wrongResolver({ caller, host }: NetworkCall): Explanation | undefined {
  const { dnsPolicy, hostNetwork, dnsConfig } = templateOf(caller).spec ?? {};
  const servers = dnsConfig?.nameservers ?? [];
  const isOutside =
    dnsPolicy === 'None'
      ? !servers.some((server) => PRIVATE_ADDRESS.test(server))
      : servers.length === 0 && (dnsPolicy === 'Default' || (hostNetwork && dnsPolicy === 'ClusterFirst'));
  if (!isOutside) return undefined;
  const spec = {
    dnsPolicy: hostNetwork ? 'ClusterFirstWithHostNet' : 'ClusterFirst',
    dnsConfig: servers.length > 0 ? { nameservers: null } : undefined,
  };
  return {
    severity: 'WARNING',
    cause: `it cannot resolve ${host}: with dnsPolicy ${dnsPolicy}${hostNetwork ? ' and hostNetwork' : ''} it asks ${servers.length > 0 ? someOf(servers) : "the node's resolver"}, not the cluster's DNS`,
    evidence: ['inferred from its settings'],
    fix: patchPodSpec("Use the cluster's DNS", caller, spec),
  };
}

/** With internalTrafficPolicy Local, a Service answers only on the nodes that run one of its pods. */
function unservedNodes(snapshot: Snapshot, { caller }: NetworkCall, subject: Service): Fault | undefined {
  const selector = subject.spec?.internalTrafficPolicy === 'Local' && podSelectorOf(subject);
  const served = selector
    ? snapshot
        .podsMatching(subject, selector)
        .filter(isReady)
        .map((pod) => pod.spec?.nodeName)
    : [];
  const nodes = snapshot
    .podsOf(caller)
    .filter(isLive)
    .flatMap((pod) => pod.spec?.nodeName ?? [])
    .filter((node) => !served.includes(node));
  if (served.length === 0 || nodes.length === 0) return undefined;
  return {
    subject,
    affects: [caller],
    severity: 'WARNING',
    cause: `its internalTrafficPolicy is Local, and it has no pod on node ${someOf(nodes)}, where ${titleOf(caller)} calls it`,
    evidence: [`its pods are on ${someOf(served.flatMap((node) => node ?? []))}`],
    fix: patch('Serve every node', subject, { spec: { internalTrafficPolicy: 'Cluster' } }),
  };
}

/** The Service that an ExternalName Service stands for, if that lies in the cluster. */
function aliasOf(object: KubeObject): Reference[] {
  const target =
    isKind(object, 'Service') && object.spec?.externalName && servicesAt(object.spec.externalName, undefined);
  return target && target.certain ? target.services : [];
}

function check(snapshot: Snapshot, earlier: readonly Fault[]): Fault[] {
  const alarmOn = alarmsIn(earlier);
  const faults = callsOf(snapshot).flatMap((call) => {
    const { caller: subject } = call;
    const service = snapshot.lookUp(call.service);
    const isFailing = alarmOn(subject)?.logSource !== undefined;
    if (service !== MISSING && !isKind(service, 'Service')) return [];
    const fault =
      service === MISSING
        ? missingService(snapshot, call, isFailing)
        : (wrongResolver(call) ?? wrongPort(call, service));
    if (fault) return { ...fault, subject, service: call.service };
    return (service !== MISSING && unservedNodes(snapshot, call, service)) || [];
  });
  const aliases = snapshot.all('Service').flatMap((subject) =>
    snapshot.missing(aliasOf(subject)).map(({ name, namespace }): Fault => ({
      subject,
      severity: 'WARNING',
      cause: `its externalName stands for Service ${name} in namespace ${namespace}, which does not exist`,
      lacks: { kind: 'Service', name, namespace },
      evidence: [subject.spec?.externalName],
      fix: patch('Correct its externalName', subject, { spec: { externalName: '<host>' } }),
    })),
  );
  return [...uniqueBy(faults, ({ subject, sharedCause }) => `${uidOf(subject)} ${sharedCause}`), ...aliases];
}

export const clientRule = defineRule({
  id: 'clients',
  needs: ['Service', NAMESPACES, 'Pod', ...WORKLOADS],
  references: (object, snapshot) => [...aliasOf(object), ...callsFrom(snapshot, object).map(({ service }) => service)],
  check,
});
