// Policies add up, so traffic is blocked only if none of those that select a pod allows it.
import { groupBy, uniqueBy } from '../../../../collections.ts';
import { readClusterDns, readPluginPolicies, resolvesOnNodes } from '../../../../inventory/network.ts';
import type { Snapshot } from '../../../../inventory/snapshot.ts';
import { isKind, ofKind } from '../../../../model/kinds.ts';
import type { NetworkPolicy, NetworkPolicyPeer, Pod, Service } from '../../../../model/kubernetes.ts';
import {
  blocksDns,
  type Direction,
  endpointOf,
  judgeConnection,
  opensPort,
  policiesOn,
  portSpellings,
  rulesOf,
  targetPortOn,
  type TrafficEnd,
  type TrafficRule,
} from '../../../../model/network-policy.ts';
import { type KubeObject, nameOf, namespaceOf, selectorText, uidOf } from '../../../../model/object.ts';
import { type PluginPolicies, pluginPoliciesOn } from '../../../../model/plugin-policies.ts';
import { isLive } from '../../../../model/pods.ts';
import { podSelectorOf } from '../../../../model/workloads.ts';
import { flatMapPausably, inTurns } from '../../../../pausable.ts';
import { alarmsIn, type Fault, someOf, titleOf } from '../../finding.ts';
import { patch } from '../../fix.ts';
import { defineRule, NAMESPACES, type Examination, WORKLOADS } from '../../rule.ts';
import { allowDns, allowTraffic, type Resolver } from './allowances.ts';
import { callsOf, type NetworkCall } from './calls.ts';
import { targetPortsOf } from './ports.ts';

interface Network {
  plugins: PluginPolicies;
  resolver: Resolver;
}

/** A plugin's own policy may allow what the NetworkPolicies block. One that was seen leaves no ground for an alarm. */
function unlessAllowed(fault: Fault, { unread }: PluginPolicies, others: readonly string[]): Fault {
  if (others.length + unread.length === 0) return fault;
  const doubt =
    others.length > 0 ? `${someOf(others)}, which was not evaluated,` : `one of the unread ${someOf(unread)}`;
  return {
    ...fault,
    severity: others.length > 0 ? 'INFO' : fault.severity,
    cause: `unless ${doubt} allows it, ${fault.cause}`,
  };
}

/** None where some could not be read, since one of those may allow the traffic. */
export function policiesBeside(snapshot: Snapshot, object: KubeObject): NetworkPolicy[] {
  return snapshot.contents.isComplete('NetworkPolicy', namespaceOf(object))
    ? snapshot.beside(object, 'NetworkPolicy')
    : [];
}

export function endpointIn(snapshot: Snapshot, pod: Pod): TrafficEnd {
  return endpointOf(pod, snapshot.find({ kind: 'Namespace', name: namespaceOf(pod) ?? '' }));
}

function isolating(snapshot: Snapshot, pod: Pod, direction: Direction): NetworkPolicy[] {
  if (snapshot.beside(pod, 'NetworkPolicy').length === 0) return [];
  return policiesOn(policiesBeside(snapshot, pod), endpointIn(snapshot, pod), direction);
}

function allRules(policies: readonly NetworkPolicy[], direction: Direction): TrafficRule[] {
  return policies.flatMap((policy) => rulesOf(policy, direction));
}

/** The policy that tries to allow something is the one to correct, rather than the blanket denial beside it. */
function culprit(policies: readonly NetworkPolicy[], direction: Direction): NetworkPolicy | undefined {
  return policies.find((policy) => rulesOf(policy, direction).length > 0) ?? policies[0];
}

function describeRule({ peers, ports }: TrafficRule): string {
  const who = peers.map(({ podSelector, namespaceSelector, ipBlock }) => {
    const pods = selectorText(podSelector ?? {}) || 'all pods';
    return (
      ipBlock?.cidr ?? (namespaceSelector ? `${pods} in ${selectorText(namespaceSelector) || 'any namespace'}` : pods)
    );
  });
  return `${who.join(' or ') || 'anyone'} on ${ports.map(({ port }) => port ?? 'any port').join('/') || 'any port'}`;
}

function blockedCall(
  snapshot: Snapshot,
  { plugins }: Network,
  { caller, service: reference, port, setting }: NetworkCall,
): Fault[] {
  const service = snapshot.lookUp(reference);
  if (typeof service !== 'object' || !isKind(service, 'Service')) return [];
  const selector = podSelectorOf(service);
  const client = snapshot.podsOf(caller).find(isLive);
  const [server] = selector ? snapshot.podsMatching(service, selector) : [];
  if (!client || !server || snapshot.workloadOf(server) === caller) return [];
  const ports = (service.spec?.ports ?? [])
    .filter((each) => port === undefined || each.port === port)
    .flatMap((each) => {
      const number = targetPortOn(server, each);
      return number ? { port: number, protocol: each.protocol ?? 'TCP' } : [];
    });
  const [from, to] = [endpointIn(snapshot, client), endpointIn(snapshot, server)];

  return (['Ingress', 'Egress'] as const).flatMap((direction): Fault | [] => {
    const policies = policiesBeside(snapshot, direction === 'Ingress' ? server : client);
    const verdicts = ports.map((each) => judgeConnection(policies, { from, to, ...each }, direction));
    const deciding = verdicts[0]?.policies ?? [];
    const subject = verdicts.every(({ allowed }) => allowed === false) && culprit(deciding, direction);
    if (!subject) return [];
    const rules = allRules(deciding, direction).map(describeRule);
    const fault: Fault = {
      subject,
      affects: [caller, service],
      service: reference,
      severity: 'WARNING',
      cause: `it cuts ${titleOf(caller)} off from ${titleOf(service)}: no ${direction.toLowerCase()} rule allows that on port ${someOf(ports.map((each) => each.port))}`,
      evidence: [
        `the address is in ${setting.where}`,
        `allowed by ${someOf(deciding.map(nameOf))}: ${rules.length > 0 ? someOf(rules, 3) : 'nothing'}`,
      ],
      fix: { ...allowTraffic(direction, caller, service, ports), changes: subject },
    };
    return unlessAllowed(fault, plugins, pluginPoliciesOn(plugins, direction === 'Ingress' ? to : from, direction));
  });
}

function blockedService(snapshot: Snapshot, { plugins }: Network, service: Service): Fault | [] {
  const selector = podSelectorOf(service);
  const ports = service.spec?.ports ?? [];
  const pods =
    selector && ports.length > 0 && policiesBeside(snapshot, service).length > 0
      ? snapshot.podsMatching(service, selector)
      : [];
  const [pod] = pods;
  const policies = pod ? isolating(snapshot, pod, 'Ingress') : [];
  const subject = culprit(policies, 'Ingress');
  if (!pod || !subject || pods.some((other) => isolating(snapshot, other, 'Ingress').length === 0)) return [];

  const rules = allRules(policies, 'Ingress');
  const open = rules.filter((rule) =>
    ports.some(({ port, targetPort = port, protocol = 'TCP' }) =>
      opensPort(rule, protocol, portSpellings(pod, targetPort, protocol)),
    ),
  );
  const isNobody = ({ namespaceSelector, ipBlock, podSelector = {} }: NetworkPolicyPeer): boolean =>
    !namespaceSelector && !ipBlock && snapshot.nothingMatches(service, podSelector);
  if (open.some(({ peers }) => peers.length === 0 || !peers.every(isNobody))) return [];

  const peers = open.flatMap((rule) => rule.peers).map(({ podSelector = {} }) => selectorText(podSelector));
  const allowed = rules.flatMap((rule) => rule.ports).map(({ port = 'any', protocol }) => `${port}/${protocol}`);
  const why =
    open.length > 0
      ? `it admits only pods with ${someOf(peers)}, and there are none`
      : `no rule allows port ${someOf(targetPortsOf(service))}${rules.length > 0 ? `, only ${someOf(allowed)}` : ''}`;
  const fault: Fault = {
    subject,
    affects: [service, ...pods],
    severity: 'WARNING',
    cause: `it blocks all traffic to ${titleOf(service)}: ${why}`,
    evidence: [`policies on its pods: ${someOf(policies.map(nameOf))}`],
    fix: patch("Allow the Service's clients on that port", subject, { spec: { ingress: '<its rules, corrected>' } }),
  };
  return unlessAllowed(fault, plugins, pluginPoliciesOn(plugins, endpointIn(snapshot, pod), 'Ingress'));
}

function blockedDns(snapshot: Snapshot, { plugins, resolver }: Network, earlier: readonly Fault[]): Fault[] {
  const alarmOn = alarmsIn(earlier);
  const callers = new Set(callsOf(snapshot).map(({ caller }) => caller));
  const cutOff = snapshot.all('Pod').flatMap((pod) => {
    const policies = isolating(snapshot, pod, 'Egress');
    const subject = culprit(policies, 'Egress');
    const isCutOff = subject && isLive(pod) && blocksDns(policies, endpointOf(pod), resolver.port);
    const others = isCutOff ? pluginPoliciesOn(plugins, endpointIn(snapshot, pod), 'Egress') : [];
    return isCutOff ? { subject, pod, others, isSealed: allRules(policies, 'Egress').length === 0 } : [];
  });
  const port = resolver.port ?? 53;
  return [...groupBy(cutOff, ({ subject, others }) => `${uidOf(subject)} ${others.length > 0}`).values()].map(
    (group) => {
      const [{ subject, isSealed, others }] = group;
      const pods = group.map(({ pod }) => pod);
      const needsOut = pods.some((pod) => alarmOn(pod) ?? callers.has(snapshot.workloadOf(pod)));
      const fault: Fault = {
        subject,
        affects: pods,
        // Pods that may reach nothing at all are usually meant to, unless they are failing or are set up to call others.
        severity: isSealed && !needsOut ? 'INFO' : 'WARNING',
        cause: isSealed
          ? `it blocks all egress, DNS (port ${port}) included`
          : `it blocks DNS: no egress rule allows port ${port}`,
        evidence: [`for ${someOf(pods.map((pod) => titleOf(snapshot.workloadOf(pod))))}`],
        fix: allowDns(subject, resolver),
      };
      return unlessAllowed(fault, plugins, others);
    },
  );
}

async function gather({ inventory, snapshot, focus }: Examination): Promise<Network> {
  const pods = ofKind([...focus], 'Pod').filter(isLive);
  const plugins = await readPluginPolicies(
    inventory,
    snapshot.all('Pod').flatMap((pod) => namespaceOf(pod) ?? []),
  );
  const policiesOf = (pod: Pod): string[] =>
    (['Ingress', 'Egress'] as const).flatMap((side) => pluginPoliciesOn(plugins, endpointIn(snapshot, pod), side));
  const samples = uniqueBy(pods, (pod) => uidOf(snapshot.workloadOf(pod)));
  const governing = await inTurns(flatMapPausably(samples, policiesOf));
  for (const policy of governing) inventory.skip(policy, "a network plugin's own rules are not evaluated");
  const dns = pods.some((pod) => isolating(snapshot, pod, 'Egress').length > 0) && (await readClusterDns(inventory));
  const isOnNodes = dns && (await resolvesOnNodes(inventory, dns));
  return { plugins, resolver: { port: isOnNodes ? 53 : dns ? dns.port : undefined, isOnNodes } };
}

function check(snapshot: Snapshot, earlier: readonly Fault[], network: Network): Fault[] {
  if (snapshot.all('NetworkPolicy').length === 0) return [];
  const calls = callsOf(snapshot).flatMap((call) => blockedCall(snapshot, network, call));
  const explained = new Set(calls.flatMap(({ affects = [] }) => affects));
  const blocked = snapshot
    .all('Service')
    .flatMap((service) => (explained.has(service) ? [] : blockedService(snapshot, network, service)));
  const folded = [
    ...groupBy([...calls, ...blocked], ({ subject, severity }) => `${uidOf(subject)} ${severity}`).values(),
  ].map(([first, ...others]): Fault => ({
    ...first,
    affects: [first, ...others].flatMap(({ affects = [] }) => affects),
    evidence: [...first.evidence, ...others.slice(0, 5).map(({ cause }) => `also: ${cause}`)],
  }));
  return [...folded, ...blockedDns(snapshot, network, earlier)];
}

export const networkPolicyRule = defineRule({
  id: 'network-policies',
  needs: ['NetworkPolicy', 'Service', NAMESPACES, 'Pod', ...WORKLOADS],
  gather,
  check,
});
