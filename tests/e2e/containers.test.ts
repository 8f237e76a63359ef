import { createServer } from 'node:net';
import { beforeAll, describe, expect, test } from 'vitest';
import { freePort } from '../cluster/harness.mjs';
import {
  apply,
  createNamespace,
  kubeconfigOf,
  kubectl,
  names,
  waitFor,
  waitForLog,
  writeFile,
} from '../support/cluster.ts';
import { listen } from '../support/loopback.ts';
import { container, deployment, idlePod, pod, podSpec, STAY } from '../support/objects.ts';
import { childrenOf } from '../support/processes.ts';
import { connect } from '../support/server.ts';

let server, namespace;
const logs = (input) => server.json('kubectl_logs', { namespace, ...input });

beforeAll(async () => {
  [server, namespace] = await Promise.all([connect({ WATCH_SECONDS: '2' }), createNamespace('containers')]);
  const jobTemplate = { spec: { template: { spec: podSpec('echo from the job', { restartPolicy: 'Never' }) } } };
  await apply(
    namespace,
    pod('web', podSpec(`mkdir /site; echo hello > /site/index.html; httpd -p 8080 -h /site; seq 1 3; ${STAY}`)),
    pod(
      'chatty',
      podSpec(
        `echo needle at the start; echo ${'a'.repeat(60)}!; seq 1 100000 | sed 's/^/line /'; echo finished; ${STAY}`,
      ),
    ),
    pod(
      'pair',
      podSpec(STAY, {
        initContainers: [container('true', { name: 'setup' })],
        containers: [container(), container(`echo side; ${STAY}`, { name: 'side' })],
      }),
    ),
    pod(
      'restarted',
      podSpec(STAY, {
        volumes: [{ name: 'state', emptyDir: {} }],
        containers: [
          container(`test -e /s/ran || { touch /s/ran; echo first life; exit 1; }; ${STAY}`, {
            volumeMounts: [{ name: 'state', mountPath: '/s' }],
          }),
        ],
      }),
    ),
    deployment('fleet', podSpec(`echo "I am $HOSTNAME"; ${STAY}`), 2),
    idlePod('lookalike', { app: 'fleet' }),
    {
      apiVersion: 'batch/v1',
      kind: 'CronJob',
      metadata: { name: 'nightly' },
      spec: { schedule: '0 0 1 1 *', suspend: true, jobTemplate },
    },
    {
      apiVersion: 'v1',
      kind: 'Service',
      metadata: { name: 'web' },
      spec: { selector: { app: 'web' }, ports: [{ port: 80, targetPort: 8080 }] },
    },
  );
  await waitFor(namespace, 'condition=Ready', 'pod/web', 'pod/chatty', 'pod/pair');
  await waitFor(namespace, 'condition=Available', 'deploy/fleet');
  await Promise.all([waitForLog(namespace, 'chatty', 'finished'), waitForLog(namespace, 'web', '3')]);
});

describe('kubectl_logs', () => {
  test('reads a pod, with tail, since and timestamps', async () => {
    expect(await logs({ name: 'web' })).toEqual({ name: 'web', logs: '1\n2\n3\n' });
    expect((await logs({ name: 'web', tail: 1, since: '1h', timestamps: true })).logs).toMatch(/^\d{4}-\S+ 3\n$/);
    expect((await logs({ name: 'web', tail: 0 })).logs).toBe('');
    expect((await logs({ name: 'web', sinceTime: '2099-01-01T00:00:00Z' })).logs).toBe('');
  });

  test('reads the previous container', async () => {
    await waitFor(namespace, 'jsonpath={.status.containerStatuses[0].restartCount}=1', 'pod/restarted');
    expect((await logs({ name: 'restarted', previous: true })).logs).toBe('first life\n');
  });

  test("reads a workload's own pods, or a selector's", async () => {
    const own = (await names(namespace, 'pods')).filter((name) => name.startsWith('fleet-'));
    await expect
      .poll(() => logs({ resourceType: 'deployment', name: 'fleet' }))
      .toEqual({
        selector: 'app=fleet',
        namespace,
        logs: Object.fromEntries(own.map((name) => [name, `I am ${name}\n`])),
      });
    for (const resourceType of ['pod', 'pods']) {
      expect((await logs({ resourceType, name: 'ignored', labelSelector: 'app=web' })).logs).toEqual({
        web: '1\n2\n3\n',
      });
    }
    expect((await logs({ labelSelector: 'app=web', container: 'absent' })).logs.web).toMatch(/^Error:/);
    expect((await logs({ labelSelector: 'app=none' })).message).toMatch(/^No pods found/);
  });

  test("finds a CronJob's jobs by owner", async () => {
    expect((await logs({ resourceType: 'cronjob', name: 'nightly' })).message).toMatch(/^No jobs found/);
    await kubectl('create', 'job', 'manual', '--from=cronjob/nightly', '-n', namespace);
    await waitFor(namespace, 'condition=Complete', 'job/manual');
    expect(Object.values((await logs({ resourceType: 'cronjob', name: 'nightly' })).jobs.manual)).toEqual([
      'from the job\n',
    ]);
    expect(Object.values((await logs({ resourceType: 'job', name: 'manual' })).logs)).toEqual(['from the job\n']);
  });

  test('uses the context for the look-up too', async () => {
    const KUBECONFIG = writeFile(
      'config',
      kubeconfigOf({ dead: { cluster: { server: `https://127.0.0.1:${await freePort()}` } }, alive: {} }),
    );
    const reply = await (
      await connect({ KUBECONFIG })
    ).json('kubectl_logs', { namespace, resourceType: 'deployment', name: 'fleet', context: 'alive' });
    expect(Object.keys(reply.logs)).toHaveLength(2);
  });

  test('asks which container, and reports other failures', async () => {
    expect(JSON.parse(await server.error('kubectl_logs', { namespace, name: 'pair' }))).toMatchObject({
      status: 'multi_container_error',
      pod_name: 'pair',
      available_containers: ['app', 'side'],
      init_containers: ['setup'],
    });
    await expect.poll(async () => (await logs({ name: 'pair', container: 'side' })).logs).toBe('side\n');
    expect(JSON.parse(await server.error('kubectl_logs', { namespace, name: 'web', previous: true }))).toMatchObject({
      status: 'general_error',
      original_error: expect.stringContaining('previous'),
    });
  });

  test('a long log gives its newest whole lines, and says so first', async () => {
    const text = await server.text('kubectl_logs', { namespace, name: 'chatty' });
    expect(Buffer.byteLength(text)).toBeLessThanOrEqual(50_000);
    expect(text).toMatch(/^\{"truncated":"[^"]*grep/);
    expect(JSON.parse(text).logs).toMatch(/^line \d+\n[^]{30000,}line 100000\nfinished\n$/);
  });

  test('grep searches the whole log, and every pod of a workload', async () => {
    expect(await logs({ name: 'chatty', grep: '(?i)NEEDLE' })).toEqual({
      matches: 1,
      name: 'chatty',
      logs: 'needle at the start\n',
    });
    expect((await logs({ name: 'chatty', grep: '^line (7|50000)$', contextLines: 1 })).logs).toBe(
      'line 6\nline 7\nline 8\n--\nline 49999\nline 50000\nline 50001\n',
    );
    expect(await logs({ name: 'chatty', grep: '^line' })).toMatchObject({
      matches: 100_000,
      truncated: expect.stringContaining('Older matches'),
    });
    expect((await logs({ resourceType: 'deployment', name: 'fleet', grep: 'I am' })).matches).toBe(2);
    expect(await server.error('kubectl_logs', { namespace, name: 'chatty', grep: '(' })).toContain(
      'Invalid argument grep',
    );
  });

  test('a pathological pattern is stopped, and the server answers meanwhile', async () => {
    const search = server.error('kubectl_logs', { namespace, name: 'chatty', grep: '^(a+)+$' });
    expect(await Promise.race([search, logs({ name: 'web', grep: '2' })])).toMatchObject({ logs: '2\n' });
    expect(await search).toContain('timed out');
  });

  test('follow ends at its deadline with what it saw, and leaves no child', async () => {
    expect((await logs({ name: 'web', follow: true })).logs).toBe('1\n2\n3\n');
    expect(childrenOf(server.pid, /follow/)).toEqual([]);
  });
});

describe('exec_in_pod', () => {
  const exec = (command, input) => ['exec_in_pod', { namespace, name: 'web', command, ...input }];

  test('passes every item unchanged, without a shell', async () => {
    const words = ['-s', '--server=x', '$(id); a|b', '', '--'];
    expect(await server.text(...exec(['printf', '[%s]', ...words]))).toBe(words.map((word) => `[${word}]`).join(''));
    expect(await server.text(...exec('["echo","as text"]', { name: 'pair', container: 'side' }))).toBe('as text\n');
  });

  test('a non-zero exit is a normal result', async () => {
    expect(await server.text(...exec(['sh', '-c', 'echo out; echo err >&2; exit 3']))).toBe(
      'Command exited with code 3\n--- stdout ---\nout\n\n--- stderr ---\nerr\n',
    );
    expect(await server.text(...exec(['sh', '-c', 'seq 50000; echo FATAL >&2; exit 3']))).toMatch(
      /^Command exited with code 3\n--- stdout ---\n\[truncated[^]*--- stderr ---\nFATAL\n$/,
    );
    expect(await server.text(...exec(['hostname'], { name: 'deploy/fleet' }))).toMatch(/^fleet-/);
    expect(await server.text(...exec(['false']))).toBe('Command exited with code 1');
  });

  test('a missing pod, a timeout and a plain string are errors', async () => {
    expect(await server.error(...exec(['true'], { name: 'absent' }))).toContain('not found');
    expect(await server.error(...exec(['sleep', '60'], { timeout: 500 }))).toContain('timed out');
    expect(await server.error(...exec('ls -l'))).toContain('array');
    expect(await server.error(...exec([]))).toContain('array');
  });

  test('tens of megabytes give a bounded answer', async () => {
    const text = await server.text(...exec(['sh', '-c', 'yes 0123456789 | head -c 30000000']));
    expect(text).toMatch(/^\[truncated: only the first \d+ of 30000000 bytes/);
    expect(text.length).toBeLessThanOrEqual(50_000);
  });
});

describe('port forwards', () => {
  const open = (input) => [
    'port_forward',
    { namespace, resourceType: 'pod', resourceName: 'web', targetPort: 8080, ...input },
  ];
  const page = (port) => fetch(`http://127.0.0.1:${port}/`).then((response) => response.text());

  test('listen once the reply comes, and close by id or by cleanup', async () => {
    const [first, second] = [await freePort(), await freePort()];
    expect(await server.json(...open({ localPort: first }))).toMatchObject({ success: true });
    await server.json(...open({ localPort: second, resourceType: 'service', targetPort: 80 }));
    expect([await page(first), await page(second)]).toEqual(['hello\n', 'hello\n']);
    expect(await server.json('stop_port_forward', { id: `pod-web-${first}` })).toMatchObject({ success: true });
    await expect(page(first)).rejects.toThrow();
    expect(await server.error('stop_port_forward', { id: `pod-web-${first}` })).toContain('not found');
    expect(await server.json('cleanup')).toEqual({ success: true });
    await expect(page(second)).rejects.toThrow();
  });

  test('a port in use and a missing pod are errors', async () => {
    const { port } = await listen(createServer());
    expect(await server.error(...open({ localPort: port }))).toMatch(/unable to listen/i);
    expect(await server.error(...open({ localPort: await freePort(), resourceName: 'absent' }))).toContain('not found');
  });
});
