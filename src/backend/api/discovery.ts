import { type Json, tryParseJson } from '../../json.ts';
import { invocation } from '../../kubectl/invocation.ts';
import { type ResourceType, splitApiVersion } from '../../model/resource-type.ts';
import { parseTable } from '../../output/format.ts';
import { lenient } from '../../shape.ts';
import type { Link } from '../link.ts';
import { launch } from '../process/launch.ts';
import { apiGet, requestDirectly } from './requests.ts';

const CACHE_MILLISECONDS = 600_000;
const AGGREGATED = [
  'application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList',
  'application/json;g=apidiscovery.k8s.io;v=v2beta1;as=APIGroupDiscoveryList',
  'application/json',
].join();

const groupList = lenient({ kind: 'string', items: 'list', groups: [{ name: 'string' }] });
const groupDiscovery = lenient({
  metadata: { name: 'text' },
  versions: [{ version: 'text', freshness: 'string', resources: 'list' }],
});
const resourceDiscovery = lenient({
  resource: 'string',
  singularResource: 'string',
  responseKind: { kind: 'string' },
  scope: 'string',
  verbs: 'strings',
  shortNames: 'strings',
  categories: 'strings',
});

function unstoredMark(verbs: readonly string[]): Pick<ResourceType, 'unstored'> {
  return verbs.includes('list') && verbs.includes('delete') ? {} : { unstored: true };
}

/** Versions come in order of preference. A stale one belongs to an aggregated API that does not answer. */
function typesOfGroup(group: Json): ResourceType[] {
  const types = new Map<string, ResourceType>();
  const { metadata, versions } = groupDiscovery(group);
  for (const { version, freshness, resources } of versions) {
    if (freshness === 'Stale') continue;
    for (const each of resources.map(resourceDiscovery)) {
      const { resource: plural, responseKind, verbs, shortNames, categories } = each;
      if (!plural || !responseKind.kind || types.has(plural) || verbs.length === 0) continue;
      types.set(plural, {
        plural,
        kind: responseKind.kind,
        singular: each.singularResource || undefined,
        group: metadata.name,
        version,
        namespaced: each.scope === 'Namespaced',
        shortNames,
        categories,
        ...unstoredMark(verbs),
      });
    }
  }
  return [...types.values()];
}

/** Two requests, however many groups there are. Nothing from a server older than 1.27, which lacks this form. */
async function aggregatedTypes(link: Link): Promise<ResourceType[] | undefined> {
  const answers = await Promise.all(
    ['/api', '/apis'].map((path) => requestDirectly(link, path, { accept: AGGREGATED })),
  );
  const lists = answers.map((answer) => groupList(typeof answer === 'string' ? tryParseJson(answer) : undefined));
  if (lists.some((list) => list.kind !== 'APIGroupDiscoveryList')) return undefined;
  return lists.flatMap((list) => list.items).flatMap(typesOfGroup);
}

async function groupsByPriority(link: Link): Promise<(string | undefined)[]> {
  return ['', ...groupList(tryParseJson(await apiGet(link, '/apis'))).groups.map(({ name }) => name)];
}

async function printedTypes(link: Link): Promise<ResourceType[]> {
  const [{ stdout, error }, groups] = await Promise.all([
    launch(link, invocation('kubectl', 'api-resources', [], { output: 'wide' })),
    groupsByPriority(link),
  ]);
  const { headers, rows } = parseTable(stdout);
  // One broken aggregated API makes kubectl fail, though it still lists all the others.
  if (error && rows.length === 0) throw error;
  const types = rows.map((row) => {
    const cell = (header: string): string => row[headers.indexOf(header)] ?? '';
    const list = (header: string): string[] => cell(header).split(',').filter(Boolean);
    return {
      plural: cell('NAME'),
      kind: cell('KIND'),
      ...splitApiVersion(cell('APIVERSION')),
      namespaced: cell('NAMESPACED') === 'true',
      shortNames: list('SHORTNAMES'),
      categories: list('CATEGORIES'),
      ...unstoredMark(cell('VERBS').split(/\W+/)),
    };
  });
  // kubectl prints the groups by name. One that has only just appeared comes last.
  const rank = ({ group }: ResourceType): number => (groups.includes(group) ? groups.indexOf(group) : groups.length);
  return types.sort((a, b) => rank(a) - rank(b));
}

/** The types come in the server's order of priority, by which kubectl chooses when groups share a name. */
export async function discover(link: Link): Promise<ResourceType[]> {
  const types = (await aggregatedTypes(link)) ?? (await printedTypes(link));
  const { context, revision } = link.connection;
  link.discovered.set(context, { types, revision, expires: Date.now() + CACHE_MILLISECONDS });
  return types;
}

export function discovered({ connection, discovered: cache }: Link): ResourceType[] | undefined {
  const known = cache.get(connection.context);
  return known?.revision === connection.revision && Date.now() < known.expires ? known.types : undefined;
}
