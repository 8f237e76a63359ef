// The head of a reply. Finding nothing is worth only as much as what was looked at, so it says that too.
import { groupBy } from '../../collections.ts';
import { nameOf } from '../../model/object.ts';
import { TELLING } from '../../output/logs/highlights.ts';
import { type Finding, isAlarm, SEVERITIES, someOf } from './finding.ts';
import type { Sighting } from './observations/observe.ts';
import type { Examination } from './rule.ts';

const KINDS_NAMED = 15;

const NEVER_EXAMINED =
  'real traffic (no request is sent), whether answers are right or fast, the values in Secrets, and systems outside the cluster';

export type ExaminedKinds = { examined?: string[]; notExamined?: string };

/** Where the lists failed, the Namespace itself tells nothing of what is in it. */
function sawNothing(
  { inventory, focus }: Pick<Examination, 'inventory' | 'focus'>,
  findings: readonly Finding[],
): boolean {
  if (findings.length > 0) return false;
  return inventory.hasFailures ? [...focus].every(({ kind }) => kind === 'Namespace') : focus.size === 0;
}

export function summarize(
  { inventory, focus }: Examination,
  shown: readonly Finding[],
  cutOff: readonly Finding[],
  sightings: readonly Sighting[],
  where: string,
): string {
  const warning = inventory.hasFailures ? 'Incomplete: some reads failed, as listed below. ' : '';
  const isPartial = inventory.notChecked.length > 0;
  if (sawNothing({ inventory, focus }, shown)) {
    return `${warning}${inventory.hasFailures ? 'Nothing could be examined' : 'Nothing to examine'} ${where}.`;
  }
  const counts = SEVERITIES.flatMap((severity) => {
    const count = [...shown, ...cutOff].filter((finding) => finding.severity === severity).length;
    return count > 0 ? `${count} ${severity}` : [];
  });
  const troubled = sightings
    .filter(({ isError, weight }) => isError || weight >= TELLING)
    .map(({ subject }) => nameOf(subject));
  const seen =
    troubled.length > 0
      ? ` ${counts.length > 0 ? 'Also see' : 'But see'} the observations on ${someOf(troubled)}.`
      : '';
  const calm =
    inventory.hasFailures || seen ? 'No finding' : `No problem found${isPartial ? ' in what could be read,' : ''}`;
  const cut = cutOff.length > 0 ? ` Only the worst ${shown.length} are shown: narrow the call to see the rest.` : '';
  return `${warning}${counts.join(', ') || calm} among ${focus.size} objects checked ${where}.${cut}${seen}`;
}

/** Beside an alarm it names only the logs and the like, so that the reader does not fetch them again. */
export function coverageOf({ inventory, focus }: Examination, findings: readonly Finding[]): ExaminedKinds {
  if (sawNothing({ inventory, focus }, findings)) return {};
  if (findings.some(isAlarm)) return inventory.examined.length > 0 ? { examined: inventory.examined } : {};
  const kinds = [...groupBy(focus, ({ kind }) => kind)]
    .sort(([, a], [, b]) => b.length - a.length)
    .map(([kind, objects]) => `${objects.length} ${kind}`);
  return { examined: [someOf(kinds, KINDS_NAMED), ...inventory.examined], notExamined: NEVER_EXAMINED };
}
