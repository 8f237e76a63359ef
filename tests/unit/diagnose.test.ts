// The parsers, and the rules whose inputs a test cluster cannot produce in time: old age, evictions, reboots, load.
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { recreate } from '../../src/analysis/diagnose/fix.ts';
import { reported } from '../../src/analysis/diagnose/report.ts';
import { runChecks } from '../../src/analysis/diagnose/rule.ts';
import { RULES } from '../../src/analysis/diagnose/rules.ts';
import { storageRule } from '../../src/analysis/diagnose/rules/storage.ts';
import { InputError } from '../../src/errors.ts';
import { MISSING, Snapshot } from '../../src/inventory/snapshot.ts';
import { redactText } from '../../src/masking/redact.ts';
import { API_VERSIONS } from '../../src/model/kubernetes.ts';
import { matchesSelector, parseSelector } from '../../src/model/labels.ts';
import { selectorText } from '../../src/model/object.ts';
import { referenceId, storageClassOf } from '../../src/model/references.ts';
import { atOnce } from '../../src/pausable.ts';

describe('label selectors', () => {
  const key = fc.constantFrom('app', 'in', 'example.com/tier');
  const value = fc.constantFrom('a', 'b-1', 'notin', '');
  const expression = fc.record({
    key,
    operator: fc.constantFrom('In', 'NotIn', 'Exists', 'DoesNotExist'),
    values: fc.array(value, { minLength: 1 }),
  });
  const selector = fc.record({
    matchLabels: fc.dictionary(key, value),
    matchExpressions: fc.array(expression, { minLength: 1, maxLength: 3 }),
  });

  test('the text of a selector matches what the selector matches', () => {
    fc.assert(
      fc.property(selector, fc.dictionary(key, value), (wanted, labels) => {
        expect(matchesSelector(labels, parseSelector(selectorText(wanted)))).toBe(matchesSelector(labels, wanted));
      }),
    );
  });

  test('any other text is parsed or explained', () => {
    fc.assert(
      fc.property(fc.string({ unit: fc.constantFrom(...'ab=!(), '.split(''), ' in ') }), (text) => {
        try {
          expect(parseSelector(text).matchExpressions).not.toHaveLength(0);
        } catch (error) {
          expect(error).toBeInstanceOf(InputError);
        }
      }),
    );
  });

  test.each([
    ['app==web', true],
    ['app != web', false],
    ['tier!=db', true],
    ['tier notin (db), app', true],
    ['!app', false],
  ])('%s on app=web is %s', (text, matches) => {
    expect(matchesSelector({ app: 'web' }, parseSelector(text))).toBe(matches);
  });
});

test('a long line is redacted before it is cut', () => {
  const cause = `${'x'.repeat(280)} ghp_${'A'.repeat(36)} ${'y'.repeat(900)}`;
  const finding = { severity: 'INFO', subject: { kind: 'Pod' }, cause, evidence: [], fix: { advice: '', calls: [] } };
  expect(reported(finding, redactText).cause).toMatch(/^x+ \*\*\*\[token\] y+…y+$/);
});

describe('rules', () => {
  const NOW = Date.parse('2030-01-01T00:00:00Z');
  const ago = (seconds) => new Date(NOW - seconds * 1000).toISOString();
  const made = (kind, age, fields, metadata) => ({
    apiVersion: API_VERSIONS[kind],
    kind,
    metadata: { name: kind.toLowerCase(), namespace: 'shop', uid: kind, creationTimestamp: ago(age), ...metadata },
    ...fields,
  });
  const ownedBy = (kind) => ({
    ownerReferences: [{ apiVersion: API_VERSIONS[kind], kind, name: 'owner', uid: kind, controller: true }],
  });
  const verdicts = (...objects) =>
    runChecks(
      new Snapshot({ time: ago(0), objects, isComplete: () => true }),
      RULES.map(({ check }) => check),
    )
      .flat()
      .map(({ severity, cause }) => `${severity} ${cause}`);
  const spec = { nodeName: 'node', restartPolicy: 'Always', containers: [{ name: 'app' }] };

  test.each([
    [10_249, 'WARNING'],
    [9153, 'CRITICAL'],
  ])('a workload with a similar label is taken for the meant one only if it may serve port %d', (port, severity) => {
    const labels = { 'k8s-app': 'kube-dns' };
    const containers = [{ name: 'dns', ports: [{ containerPort: 9153 }] }];
    const template = { metadata: { labels }, spec: { containers } };
    const found = verdicts(
      made('Service', 900, { spec: { selector: { 'k8s-app': 'kube-proxy' }, ports: [{ port }] } }),
      made('Deployment', 900, { spec: { replicas: 0, selector: { matchLabels: labels }, template } }),
    );
    expect(found).toContain(`${severity} its selector k8s-app=kube-proxy matches no pod`);
  });

  test.each([
    ['dial tcp: connection refused', /^Restore the nodes' access/],
    ['manifest unknown', /^Check the name and the tag/],
  ])('the advice on a pull that fails with "%s" fits its cause', (message, advice) => {
    const containerStatuses = [{ name: 'app', state: { waiting: { reason: 'ErrImagePull', message } } }];
    const containers = [{ name: 'app', image: 'registry.example/app:1' }];
    const pod = made('Pod', 900, { spec: { ...spec, containers }, status: { phase: 'Pending', containerStatuses } });
    const snapshot = new Snapshot({ time: ago(0), objects: [pod], isComplete: () => true });
    const findings = runChecks(
      snapshot,
      RULES.map(({ check }) => check),
    ).flat();
    expect(findings.map(({ fix }) => fix.advice)).toEqual([expect.stringMatching(advice)]);
  });

  test.each([
    [
      'disk',
      { name: 'persistentvolumeclaim', namespace: 'shop', uid: 'former' },
      /disk is still reserved for an earlier/,
    ],
    ['disk', { name: 'other', namespace: 'shop', uid: 'other' }, /disk is Released/],
    [undefined, { name: 'other', namespace: 'shop', uid: 'other' }, /the nearest, .*disk, is Released/],
  ])('a static volume needs no StorageClass: volumeName %s, claimRef %j', (volumeName, claimRef, cause) => {
    const common = { storageClassName: 'manual', accessModes: ['ReadWriteOnce'] };
    const objects = [
      made('PersistentVolumeClaim', 100, { spec: { ...common, volumeName }, status: { phase: 'Pending' } }),
      made(
        'PersistentVolume',
        900,
        { spec: { ...common, claimRef }, status: { phase: 'Released' } },
        { name: 'disk', namespace: undefined },
      ),
    ];
    const lookups = new Map(storageClassOf(objects[0]).map((reference) => [referenceId(reference), MISSING]));
    const snapshot = new Snapshot({ time: ago(0), objects, lookups, isComplete: () => true });
    expect(atOnce(storageRule.check(snapshot))).toMatchObject([{ cause: expect.stringMatching(cause) }]);
  });

  test("a bare pod's restart asks for its manifest as it is", () => {
    expect(recreate('Restart it', made('Pod', 1)).calls.at(-1).arguments.manifest).toBe('<its manifest, unchanged>');
  });

  const restarted = ({ restarts, uptime, lasted, reason = 'Error' }) => {
    const terminated = { exitCode: 1, reason, startedAt: ago(uptime + lasted), finishedAt: ago(uptime) };
    const status = {
      name: 'app',
      ready: true,
      restartCount: restarts,
      state: { running: { startedAt: ago(uptime) } },
      lastState: { terminated },
    };
    const conditions = [{ type: 'Ready', status: 'True' }];
    return made('Pod', 1e6, { spec, status: { phase: 'Running', conditions, containerStatuses: [status] } });
  };

  test.each([
    ['a loop caught running', { restarts: 9, uptime: 30, lasted: 40 }, 'CRITICAL'],
    ['a slow loop', { restarts: 9, uptime: 600, lasted: 1200 }, 'WARNING'],
    ['a recent OOM kill', { restarts: 1, uptime: 600, lasted: 90_000, reason: 'OOMKilled' }, 'WARNING'],
    ['a loop that has ended', { restarts: 9, uptime: 120, lasted: 2 }, 'INFO'],
    ['one crash in a long life', { restarts: 4, uptime: 5, lasted: 90_000 }, 'INFO'],
    ['old restarts', { restarts: 99, uptime: 90_000, lasted: 2, reason: 'OOMKilled' }, undefined],
    ["a node's reboot", { restarts: 3, uptime: 5, lasted: 60, reason: 'Unknown' }, undefined],
  ])('%s', (_, history, severity) => {
    expect(verdicts(restarted(history))[0]?.split(' ', 1)[0]).toBe(severity);
  });

  test.each([
    ['another part of its release', { name: 'operator', instance: 'shop' }, 'WARNING'],
    ['its own part, in a release of another name', { name: 'exporter', instance: 'store' }, 'CRITICAL'],
  ])('a selector that matches nothing, beside %s', (_, labels, severity) => {
    const service = made('Service', 900, { spec: { selector: { name: 'exporter', instance: 'shop' } } });
    const other = made('Deployment', 900, { spec: { replicas: 0, template: { metadata: { labels }, spec } } });
    expect(verdicts(service, other)).toEqual([expect.stringMatching(`^${severity} its selector`)]);
  });

  describe('both probes', () => {
    const get = (port, path = '/') => ({ httpGet: { port, path }, periodSeconds: 10, failureThreshold: 3 });
    const event = (reason, message) =>
      made(
        'Event',
        1,
        {
          type: 'Warning',
          reason,
          message,
          lastTimestamp: ago(1),
          involvedObject: {
            kind: 'Pod',
            uid: 'Pod',
            name: 'pod',
            namespace: 'shop',
            fieldPath: 'spec.containers{app}',
          },
        },
        { uid: message },
      );
    const unready = (livenessProbe, history) => {
      const app = { name: 'app', ports: [{ containerPort: 80 }], readinessProbe: get(81), livenessProbe };
      const status = { name: 'app', ready: false, started: true, state: { running: { startedAt: ago(40) } } };
      const containerStatuses = [{ ...status, ...history }];
      return made('Pod', 40, { spec: { ...spec, containers: [app] }, status: { phase: 'Running', containerStatuses } });
    };
    const refused = (kind) => event('Unhealthy', `${kind} probe failed: connection refused`);

    test.each([
      ['fails on another wrong port', get(82), [refused('Liveness')], 2],
      ['has yet to ask the same', { ...get(81), initialDelaySeconds: 300 }, [], 2],
      ['asks a wrong path', get(80, '/x'), [event('Unhealthy', 'Liveness probe failed with statuscode: 404')], 2],
      ['passes', get(80), [], 1],
      ['failed once at the start', get(80), [refused('Liveness')], 1],
    ])('before a kill, where liveness %s', (_, probe, events, count) => {
      const found = verdicts(unready(probe), refused('Readiness'), ...events);
      expect(found).toEqual(
        [/^CRITICAL .*readiness probe/, /^WARNING the liveness probe/]
          .slice(0, count)
          .map((each) => expect.stringMatching(each)),
      );
    });

    test('after a kill', () => {
      const terminated = { exitCode: 137, startedAt: ago(70), finishedAt: ago(40) };
      const pod = unready(get(82), { restartCount: 1, lastState: { terminated } });
      const killed = event('Killing', 'Container app failed liveness probe, will be restarted');
      expect(verdicts(pod, refused('Readiness'), refused('Liveness'), killed)).toEqual([
        expect.stringContaining('is killed because its liveness probe'),
        expect.stringContaining('the readiness probe of container app (GET / on port 81) fails too'),
      ]);
    });
  });

  test('an eviction is a warning until it is old', () => {
    const status = { phase: 'Failed', reason: 'Evicted', message: 'The node was low on resource: memory.' };
    const evicted = (age) => made('Pod', age, { spec, status }, ownedBy('ReplicaSet'));
    expect(verdicts(evicted(60))).toEqual([`WARNING pod ended as Evicted: ${status.message}`]);
    expect(verdicts(evicted(90_000))).toEqual([expect.stringMatching(/^INFO/)]);
  });

  test.each([
    [
      'a pod that no scheduler takes',
      'Pod',
      { spec: { schedulerName: 'gone' }, status: { phase: 'Pending' } },
      'CRITICAL scheduler gone',
    ],
    ['a pod that is being created', 'Pod', { spec, status: { phase: 'Pending' } }, 'WARNING the pod is still starting'],
    ['a load balancer without an address', 'Service', { spec: { type: 'LoadBalancer' } }, 'WARNING its load balancer'],
    [
      'a node without a network',
      'Node',
      { status: { conditions: [{ type: 'Ready', status: 'False', message: 'cni not ready' }] } },
      'CRITICAL it is NotReady',
    ],
  ])('%s is an alarm only once it has had time', (_, kind, fields, verdict) => {
    expect(verdicts(made(kind, 5, fields))).toEqual([expect.stringMatching(/^INFO/)]);
    expect(verdicts(made(kind, 3600, fields))).toEqual([expect.stringContaining(verdict)]);
  });

  test('a volume that is attached to another node names the pod that holds it', () => {
    const volumes = [{ name: 'data', persistentVolumeClaim: { claimName: 'persistentvolumeclaim' } }];
    const user = (name, nodeName, status) =>
      made('Pod', 600, { spec: { ...spec, nodeName, volumes }, status }, { name, uid: name });
    const event = made('Event', 300, {
      involvedObject: { kind: 'Pod', name: 'new', namespace: 'shop', uid: 'new' },
      type: 'Warning',
      reason: 'FailedAttachVolume',
      message: 'Multi-Attach error for volume "pv-1" Volume is already used by pod(s) old',
      firstTimestamp: ago(300),
      lastTimestamp: ago(10),
    });
    expect(
      verdicts(
        made('PersistentVolumeClaim', 9000, { spec: { accessModes: ['ReadWriteOnce'] }, status: { phase: 'Bound' } }),
        user('old', 'east', { phase: 'Running', conditions: [{ type: 'Ready', status: 'True' }] }),
        user('new', 'west', { phase: 'Pending' }),
        event,
      ),
    ).toEqual([
      expect.stringMatching(/^CRITICAL .*Multi-Attach.*is ReadWriteOnce and is held by pod old on node east/),
    ]);
  });

  test("a CronJob's run hangs once it has taken far longer than the earlier ones", () => {
    const done = {
      startTime: ago(90_060),
      completionTime: ago(90_000),
      conditions: [{ type: 'Complete', status: 'True' }],
    };
    const running = (age) => [
      made('CronJob', 1e6, { spec: { schedule: '0 0 * * *' } }),
      made('Job', 90_060, { spec: {}, status: done }, { ...ownedBy('CronJob'), name: 'earlier', uid: 'earlier' }),
      made('Job', age, { spec: {}, status: { startTime: ago(age), active: 1 } }, ownedBy('CronJob')),
      made(
        'Pod',
        age,
        { spec, status: { phase: 'Running', conditions: [{ type: 'Ready', status: 'True' }] } },
        ownedBy('Job'),
      ),
    ];
    expect(verdicts(...running(90))).toEqual([]);
    expect(verdicts(...running(20_000))).toEqual([expect.stringMatching(/^WARNING Job job seems to hang/)]);
  });

  test('a Helm operation that never ended blocks the release', () => {
    const labels = { owner: 'helm', name: 'shop', version: '4', status: 'pending-upgrade' };
    expect(verdicts(made('Secret', 30, {}, { labels }))).toEqual([expect.stringMatching(/^INFO/)]);
    expect(verdicts(made('Secret', 3600, {}, { labels }))).toEqual([
      expect.stringMatching(/^WARNING .*4 is pending-upgrade/),
    ]);
  });

  test('an autoscaler is limited by its maximum, not by its minimum', () => {
    const limitedBy = (reason) =>
      made('HorizontalPodAutoscaler', 3600, {
        spec: { minReplicas: 1, maxReplicas: 5 },
        status: { conditions: [{ type: 'ScalingLimited', status: 'True', reason }] },
      });
    expect(verdicts(limitedBy('TooManyReplicas'))).toEqual([
      'WARNING it wants more replicas than its maxReplicas of 5',
    ]);
    expect(verdicts(limitedBy('TooFewReplicas'))).toEqual([]);
  });

  test('a CronJob whose one run hangs skips the others', () => {
    const skipped = made('Event', 5, {
      reason: 'JobAlreadyActive',
      lastTimestamp: ago(5),
      involvedObject: { uid: 'CronJob' },
    });
    const runningFor = (age) => [
      made('CronJob', 1e6, { status: { lastScheduleTime: ago(age) } }),
      made('Job', age, { status: { active: 1 } }, ownedBy('CronJob')),
      skipped,
    ];
    expect(verdicts(...runningFor(90))).toEqual([expect.stringMatching(/^INFO it skips runs/)]);
    expect(verdicts(...runningFor(36_000))).toEqual([expect.stringMatching(/^WARNING it skips runs.*10h/)]);
  });
});
