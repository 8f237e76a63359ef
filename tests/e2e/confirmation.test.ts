import { writeFileSync } from 'node:fs';
import { beforeAll, describe, expect, test } from 'vitest';
import { chart } from '../support/charts.ts';
import {
  apply,
  createNamespace,
  credentials,
  helm,
  kubectl,
  live,
  names,
  unique,
  writeFile,
} from '../support/cluster.ts';
import { configMap, secret } from '../support/objects.ts';
import { recordingPrograms } from '../support/processes.ts';
import { connect, YES } from '../support/server.ts';

let namespace;
beforeAll(async () => {
  namespace = await createNamespace('confirm');
});

async function asking(answer, { modern = true, env = { CONFIRM_DESTRUCTIVE: 'true' } } = {}) {
  const questions = [];
  const onQuestion = answer && ((question) => answer(questions.push(question)));
  return { questions, ...(await connect({ K8S_NAMESPACE: namespace, ...env }, { modern, onQuestion })) };
}

async function doomed(count = 1) {
  const group = unique('doomed');
  const members = Array.from({ length: count }, (_, index) => `${group}-${index}`);
  await apply(
    namespace,
    members.map((name) => configMap(name, {}, { labels: { group } })),
  );
  return { group, members, call: ['kubectl_delete', { resourceType: 'cm', labelSelector: `group=${group}` }] };
}

describe.each([false, true])('with revision 2026-07-28: %s', (modern) => {
  let shared, answer;
  beforeAll(async () => {
    shared = await asking((round) => answer(round), { modern });
  });

  function answering(next) {
    answer = next;
    shared.questions.length = 0;
    return shared;
  }

  test('the question names the context, the namespace and each object, and a yes runs the call', async () => {
    const [server, { members, call }] = [answering(() => YES), await doomed(2)];
    await server.text(...call);
    expect(server.questions).toHaveLength(1);
    for (const part of [
      `context ${credentials().context}`,
      ...members.map((name) => `delete configmaps/${name} in namespace ${namespace}`),
    ]) {
      expect(server.questions[0]).toContain(part);
    }
    expect(await names(namespace, 'cm')).not.toContain(members[0]);
  });

  test.each([['decline'], ['cancel'], [undefined]])('nothing runs on the answer %s', async (action) => {
    const server = action ? answering(() => ({ action })) : await asking(undefined, { modern });
    const { members, call } = await doomed();
    expect(await server.error(...call)).toContain(action ? 'declined' : 'cannot ask');
    expect(await server.error(call[0], { ...call[1], confirm: true })).toContain('Unknown argument');
    expect(await names(namespace, 'cm')).toContain(members[0]);
  });

  test.each([[{}], [undefined], [{ confirm: false }]])('a form that is accepted with %j is no yes', async (content) => {
    const [server, { members, call }] = [answering(() => ({ action: 'accept', content })), await doomed()];
    const result = await server.call(...call).catch(() => ({ isError: true }));
    expect(result.isError).toBe(true);
    expect(server.questions).toHaveLength(1);
    expect(await names(namespace, 'cm')).toContain(members[0]);
  });

  test('an object that appears after the question is asked about anew', async () => {
    const { group, call } = await doomed();
    const server = answering(async (round) => {
      if (round === 1) await apply(namespace, configMap(`${group}-late`, {}, { labels: { group } }));
      return round === 1 ? YES : { action: 'decline' };
    });
    await server.error(...call);
    expect(server.questions[1]).toContain(`${group}-late`);
    expect(await names(namespace, 'cm')).toEqual(expect.arrayContaining([`${group}-0`, `${group}-late`]));
  });
});

// What is asked about does not depend on the revision.
describe('what is asked about', () => {
  test('a file that changes after the question is asked about anew, but a port that the server picks is not', async () => {
    const name = unique('swapped');
    const service = (port) =>
      JSON.stringify({
        apiVersion: 'v1',
        kind: 'Service',
        metadata: { name },
        spec: { type: 'NodePort', ports: [{ port }] },
      });
    const filename = writeFile('service.json', service(80));
    const server = await asking(() => (writeFileSync(filename, service(81)), YES));
    await server.text('kubectl_apply', { filename });
    expect(server.questions).toEqual([expect.stringContaining('port: 80'), expect.stringContaining('port: 81')]);
  });

  test('so is a Helm write whose values file changes', async () => {
    const valuesFile = writeFile('values.yaml', 'color: shown');
    const server = await asking(() => (writeFileSync(valuesFile, 'color: swapped'), YES));
    await server.json('install_helm_chart', { name: unique('swapped'), chart: chart(), valuesFile });
    expect(server.questions).toEqual([expect.stringContaining('shown'), expect.stringContaining('swapped\n')]);
  });

  describe('a Helm upgrade', () => {
    async function upgrade(meanwhile) {
      const [name, folder, programs] = [unique('tried'), chart(), recordingPrograms()];
      await helm('install', name, folder, '--namespace', namespace);
      const env = { CONFIRM_DESTRUCTIVE: 'true', ...programs.env };
      const server = await asking(async (round) => (round === 1 && (await meanwhile(name)), YES), { env });
      const result = await server.call('upgrade_helm_chart', { name, chart: folder, values: { color: 'blue' } });
      const dryRuns = programs.calls().filter((line) => /^kubectl .*--dry-run=server/.test(line)).length;
      return { result, dryRuns, data: (await live(namespace, 'cm', name)).data };
    }

    test('tries its objects once, if none changes while the person is asked', async () => {
      expect(await upgrade(() => {})).toMatchObject({ dryRuns: 1, data: { color: 'blue' } });
    });

    test('tries them again if one does, and stops at what it then finds', async () => {
      const { result, dryRuns, data } = await upgrade((name) =>
        kubectl('patch', 'cm', name, '--namespace', namespace, '--patch', '{"immutable":true}'),
      );
      expect(result.content[0].text).toContain('immutable');
      expect([dryRuns, data.color]).toEqual([2, 'red']);
    });
  });

  test('an edit shows its diff, masked, and reads, dry runs and creations are not asked about', async () => {
    const name = unique('edited');
    await apply(namespace, secret(name, { password: 'canary-old-value' }));
    const server = await asking(() => YES);
    const manifest = JSON.stringify(secret(name, { password: 'canary-new-value' }, { labels: { step: 'two' } }));
    await server.text('kubectl_apply', { manifest, dryRun: true });
    await server.text('kubectl_generic', { command: 'get', resourceType: 'secrets' });
    await server.text('kubectl_create', { resourceType: 'configmap', name });
    expect(server.questions).toEqual([]);
    await server.text('kubectl_apply', { manifest });
    await server.json('install_helm_chart', {
      name: `${name}-r`,
      chart: chart({
        'templates/r.yaml':
          'apiVersion: v1\nkind: ConfigMap\nmetadata: {name: {{ .Release.Name }}-x}\ndata: {a: x{{ randAlpha 8 }}}',
      }),
    });
    expect(server.questions).toEqual([
      expect.stringContaining('+ metadata.labels.step: "two"\n~ data.password: changed (***)'),
      expect.stringContaining(`create configmaps/${name}-r`),
    ]);
    expect(server.questions.join()).not.toMatch(/canary|Y2FuYXJ5/);
    expect(atob((await live(namespace, 'secret', name)).data.password)).toBe('canary-new-value');
  });

  test('a confirm rule beats allow, loses to deny, and covers reads', async () => {
    const rules = `[{name: all, effect: allow}, {name: ask, effect: confirm, resources: [cm]}, {name: never, effect: deny, verbs: [delete]}]`;
    const server = await asking(() => YES, {
      env: { POLICY_FILE: writeFile('policy.yaml', `version: 1\ndefault: deny\nrules: ${rules}`) },
    });
    expect(await server.error('kubectl_delete', { resourceType: 'cm', name: 'x' })).toContain('"never"');
    await server.json('kubectl_get', { resourceType: 'pods' });
    expect(server.questions).toEqual([]);
    await server.json('kubectl_get', { resourceType: 'cm' });
    expect(server.questions).toEqual([expect.stringContaining('asked by ask')]);
  });
});
