/** A setting or a file that it names is malformed. It stops the start. */
export class ConfigError extends Error {}

/** A call cannot go on. The message is written for the caller and says what to do next. */
export class CallError extends Error {}

export class InputError extends CallError {}

/** A guard, a limit or a policy rule stopped the call. `rule` names which, for the audit log. */
export class Refusal extends CallError {
  constructor(
    readonly rule: string,
    reason: string,
  ) {
    super(`Refusing to run: ${reason}`);
  }
}

/** kubectl, helm or the API server failed. `reason` is the API's own, such as NotFound or Forbidden. */
export class CommandError extends CallError {
  readonly reason: string | undefined;

  constructor(message: string) {
    super(message);
    this.reason = /Error from server \((\w+)\)/.exec(message)?.[1];
  }
}

export class TimeoutError extends CallError {}

export function hasReason(error: unknown, ...reasons: string[]): error is CommandError {
  return error instanceof CommandError && reasons.includes(error.reason ?? '');
}

/** For `.catch()`: turns the given API failures into `undefined`. */
export function ignoring(...reasons: string[]): (error: unknown) => undefined {
  return (error) => {
    if (!hasReason(error, ...reasons)) throw error;
    return undefined;
  };
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
