import type { Finding } from '../finding.ts';
import type { Snapshot } from '../snapshot.ts';
import { latentReferenceFindings } from './configuration.ts';
import { creationFindings } from './controllers.ts';
import { customResourceFindings } from './custom-resources.ts';
import { releaseFindings } from './helm.ts';
import { ingressFindings } from './ingresses.ts';
import { jobFindings } from './jobs.ts';
import { networkPolicyFindings } from './network-policies.ts';
import { nodeFindings } from './nodes.ts';
import { podFindings } from './pods.ts';
import { rolloutFindings } from './rollouts.ts';
import { autoscalerFindings, budgetFindings } from './scaling.ts';
import { scheduleFindings } from './schedules.ts';
import { serviceFindings } from './services.ts';
import { storageFindings } from './storage.ts';
import { terminatingFindings } from './terminating.ts';

type Rule = (snapshot: Snapshot, earlier: readonly Finding[]) => Finding[];

/** Causes come before their symptoms, so that a rule can leave out, or point to, what an earlier one explained. */
const RULES: Rule[] = [
  nodeFindings,
  storageFindings,
  creationFindings,
  podFindings,
  jobFindings,
  scheduleFindings,
  latentReferenceFindings,
  rolloutFindings,
  serviceFindings,
  ingressFindings,
  networkPolicyFindings,
  autoscalerFindings,
  budgetFindings,
  terminatingFindings,
  releaseFindings,
  customResourceFindings,
];

export function findFaults(snapshot: Snapshot): Finding[] {
  return RULES.reduce<Finding[]>((earlier, rule) => [...earlier, ...rule(snapshot, earlier)], []);
}
