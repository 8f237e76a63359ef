import { ALL_NAMESPACES, type Cluster } from '../cluster/cluster.ts';
import { mapConcurrently } from '../concurrency.ts';
import { stringAt } from '../json.ts';
import { type KubeObject, keyOf, nameOf, namespaceOf } from '../kubernetes.ts';
import { lookUpReferences, READS_AT_ONCE, takeSnapshot } from './collect.ts';
import { bySeverity, type Finding } from './finding.ts';
import { concerning, withDependencies } from './focus.ts';
import { matchesSelector, parseSelector } from './labels.ts';
import { labelsOf, uidOf } from './objects.ts';
import { Reader } from './reader.ts';
import { withReleaseHistory } from './release-history.ts';
import { asText, type Diagnosis, reported, stateOf, summarize } from './report.ts';
import { findFaults } from './rules/all.ts';
import { withTestimony } from './testimony.ts';

const MOST_FINDINGS = 50;
const MOST_STATES = 5;

/** What to look at, within the call's namespace unless `allNamespaces` is set. The parts narrow one another. */
export interface Focus {
  allNamespaces?: boolean | undefined;
  object?: { resourceType: string; name: string } | undefined;
  /** A part of a name. */
  keyword?: string | undefined;
  labelSelector?: string | undefined;
  /** A Helm release, which stands for its objects and hooks. */
  release?: string | undefined;
}

async function examine(cluster: Cluster, focus: Focus): Promise<{ diagnosis: Diagnosis; asked: KubeObject[] }> {
  const { allNamespaces: everywhere = false, object, keyword, labelSelector, release } = focus;
  const selector = labelSelector && parseSelector(labelSelector);
  const named = object && (await cluster.reads.get(object.resourceType, object.name));
  const members = release && (await cluster.releases.view(release)).objects;
  const reader = new Reader(cluster, everywhere ? ALL_NAMESPACES : undefined);
  const snapshot = await takeSnapshot(reader, { everywhere, named });

  // Within one namespace, a node matters only if it is asked for or runs one of the pods.
  const isInScope = (candidate: KubeObject): boolean =>
    everywhere || Boolean(named ?? keyword ?? selector ?? namespaceOf(candidate)) || candidate.kind === 'Namespace';
  const isAsked = (candidate: KubeObject): boolean =>
    (!named || uidOf(candidate) === uidOf(named)) &&
    (!keyword || nameOf(candidate).toLowerCase().includes(keyword.toLowerCase())) &&
    (!selector || matchesSelector(labelsOf(candidate), selector)) &&
    (!members ||
      members.some((member) => stringAt(member, 'kind') === candidate.kind && nameOf(member) === nameOf(candidate)));
  const asked = snapshot.everything().filter((candidate) => isInScope(candidate) && isAsked(candidate));
  const relevant = withDependencies(snapshot, asked);
  await lookUpReferences(reader, snapshot, relevant);

  const findings = concerning(relevant, findFaults(snapshot)).sort(worstFirst);
  const completed = await mapConcurrently(findings.slice(0, MOST_FINDINGS), READS_AT_ONCE, async (finding) =>
    withReleaseHistory(reader, await withTestimony(reader, finding)),
  );
  const redact = (text: string): string => stringAt(cluster.redacted(text)) ?? '';
  const shown = completed.flatMap((finding) => (finding ? reported(finding, redact) : []));
  const counted = findings.filter((_, index) => index >= MOST_FINDINGS || completed[index]);
  const summary = summarize(counted, shown.length, relevant.size, describe(cluster, focus));
  return { diagnosis: { summary, findings: shown, notChecked: reader.notChecked }, asked };
}

function worstFirst(a: Finding, b: Finding): number {
  return bySeverity(a, b) || keyOf(a.subject).localeCompare(keyOf(b.subject));
}

function describe(cluster: Cluster, { allNamespaces, object, keyword, labelSelector, release }: Focus): string {
  const filters = [
    object && `${object.resourceType} ${object.name}`,
    keyword && `the keyword ${JSON.stringify(keyword)}`,
    labelSelector,
    release && `release ${release}`,
  ].filter(Boolean);
  const place = allNamespaces ? 'in all namespaces' : `in namespace ${cluster.namespace}`;
  return filters.length > 0 ? `for ${filters.join(' and ')} ${place}` : place;
}

export async function diagnose(cluster: Cluster, focus: Focus): Promise<Diagnosis> {
  return (await examine(cluster, focus)).diagnosis;
}

/** For a wait that ran out. It adds where the objects stand, because slowness is no fault and has no finding. */
export async function diagnosisText(cluster: Cluster, focus: Focus): Promise<string> {
  const { diagnosis, asked } = await examine(cluster, focus);
  const states = asked.filter((object) => focus.object ?? object.status).slice(0, MOST_STATES);
  return [asText(diagnosis), states.map(stateOf).join('\n')].filter(Boolean).join('\n\n');
}
