import { CommandError } from '../errors.ts';
import { InputBudget } from '../input-budget.ts';
import { openChange, seal } from '../masking/sealed.ts';
import type { Planning } from '../plan/planning.ts';
import { afterSteps } from '../plan/projection.ts';
import { type Action, isWriteVerb } from '../policy/action.ts';
import { judgesChanges } from '../policy/limits.ts';
import type { Call } from './call.ts';
import { liveObjects, storedList, tryCommand, tryWrite } from './internal-reads.ts';
import { maskFailure } from './kubectl-output.ts';
import { withParents } from './read.ts';
import { compare } from './stored.ts';

/** What a planner gets in place of the call. An operation only hands it on, and the linter holds that. */
export function planningFor(call: Call): Planning {
  const { gate, masker, scratch, types, request, runtime } = call;
  const planning: Planning = {
    earlier: [],
    get namespace() {
      return call.namespace;
    },
    remote: request.caller.remote,
    needsPreview: judgesChanges(runtime.limits) || request.step !== undefined,
    masker,
    scratch,
    sources: call.sources(request.step?.budget ?? new InputBudget()),
    types: {
      all: () => types.all(),
      one: (spelling) => types.one(spelling),
      resolve: (spelling) => types.resolve(spelling),
      ofObject: (object) => types.ofObject(object),
    },
    check: (actions) => void gate.check(actions),
    checkSome(actions) {
      // Under ALLOWED_NAMESPACES, a write across all namespaces is refused and never narrowed.
      const isConfined = runtime.limits.namespaces !== undefined;
      const isRefused = (action: Action): boolean => isConfined && isWriteVerb(action.verb) && !action.namespace;
      gate.check(actions.filter((action) => !gate.allowsSome(action) || isRefused(action)));
    },
    authorize: (reads) => gate.authorize(reads),
    authorizeEach: (items, readOf) => gate.authorizeEach(items, readOf),
    allows: (action) => gate.allows(action),
    withParents: (action, source, labelSelector) => withParents(call, action, source, labelSelector),
    async live(targets) {
      const objects = await liveObjects(call, targets);
      // An error or a diff may quote them.
      for (const object of objects) if (typeof object === 'object') masker.learnStored(object);
      return objects;
    },
    list: (target, options) => storedList(call, target, options),
    compare: (older, newer) => compare(call, seal(older), seal(newer)),
    randomBytes: request.randomBytes,
    tryOnce: (basis, send) =>
      request.step ? send() : request.tryOnce(`${call.connection.revision} ${call.connection.context} ${basis}`, send),
    tryWrite: (write) => tryWrite(call, write),
    async tryCommand(command, stdin) {
      const result = await tryCommand(call, command, stdin);
      if (!result.error) return result;
      // A dry run fails in the words of the write. Its objects are not known here, so any mention of a Secret counts.
      const secrets = /secret/i.test(`${command.operands.join()}${stdin}`)
        ? [{ type: await types.one('secrets') }]
        : [];
      return { ...result, error: new CommandError(maskFailure(call, secrets, result.error.message), result.error) };
    },
  };
  return request.step?.earlier.length ? afterSteps(planning, request.step.earlier.map(openChange)) : planning;
}
