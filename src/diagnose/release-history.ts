import { CallError, Refusal } from '../errors.ts';
import { numberAt, stringAt } from '../json.ts';
import { nameOf, namespaceOf } from '../kubernetes.ts';
import type { Finding } from './finding.ts';
import type { Reader } from './reader.ts';
import { RELEASE } from './rules/helm.ts';

/** Adds Helm's own account to a finding on a release. It gives nothing if the policy hides that release. */
export async function withReleaseHistory(reader: Reader, finding: Finding): Promise<Finding | undefined> {
  const { subject } = finding;
  if (subject.kind !== RELEASE.kind || subject.apiVersion !== RELEASE.apiVersion) return finding;
  try {
    const history = await reader.cluster.releases.history(nameOf(subject), namespaceOf(subject));
    const recent = history.slice(-3).map((entry) => {
      const [chart, status] = [stringAt(entry, 'chart'), stringAt(entry, 'status')];
      return `revision ${numberAt(entry, 'revision')}: ${chart}, ${status}`;
    });
    return {
      ...finding,
      cause: `${finding.cause}: ${stringAt(history.at(-1), 'description')}`,
      evidence: [...finding.evidence, recent.join('; ')],
    };
  } catch (error) {
    if (error instanceof Refusal) return reader.skip('some Helm releases', 'the policy or a limit hides');
    if (!(error instanceof CallError)) throw error;
    reader.skip(`the history of release ${nameOf(subject)}`, 'helm is not installed or failed on');
    return finding;
  }
}
