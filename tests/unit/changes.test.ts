import fc from 'fast-check';
import { expect, test } from 'vitest';
import { verbsOfChange } from '../../src/policy/changes.ts';

const taint = fc.record({
  key: fc.constantFrom('a', 'b'),
  value: fc.constantFrom('x', 'y'),
  effect: fc.constantFrom('NoSchedule', 'PreferNoSchedule', 'NoExecute'),
});
const node = (taints) => ({ kind: 'Node', spec: { taints } });

test('an edit is a drain exactly when the taint that it adds evicts pods', () => {
  fc.assert(
    fc.property(fc.array(taint), taint, (present, added) => {
      const verbs = verbsOfChange(node(present), node([{ ...added, key: 'new' }, ...present]));
      expect(verbs).toEqual(added.effect === 'NoExecute' ? ['update', 'drain'] : ['update']);
    }),
  );
});

test('keeping, reordering or removing taints is a plain update', () => {
  const edits = fc.array(taint).chain((present) => fc.tuple(fc.constant(present), fc.shuffledSubarray(present)));
  fc.assert(
    fc.property(edits, ([present, kept]) => {
      expect(verbsOfChange(node(present), node(kept))).toEqual(['update']);
    }),
  );
});

test('a change of replicas is a scale, whatever else changes with it', () => {
  const spec = fc.record({ replicas: fc.nat(3), paused: fc.boolean() }, { requiredKeys: [] });
  fc.assert(
    fc.property(spec, spec, (before, after) => {
      expect(verbsOfChange({ spec: before }, { spec: after }).includes('scale')).toBe(
        before.replicas !== after.replicas,
      );
    }),
  );
});
