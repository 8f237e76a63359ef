import { stringAt } from '../../json.ts';
import { adviceFor, commandOn, type Explanation } from '../finding.ts';
import { pullSecretsOf } from '../references.ts';
import type { ContainerCase } from './pod-case.ts';

const PULL_FAILURES =
  /^(ErrImage|ImagePullBackOff|InvalidImageName|ImageInspectError|RegistryUnavailable|SignatureValidationFailed)/;

const REASONS: [RegExp, string][] = [
  [/InvalidImageName/, 'the name is not valid'],
  [/ErrImageNeverPull/, 'it is not on the node, and imagePullPolicy is Never'],
  [/no match for platform|no matching manifest/i, "it is not built for the node's platform"],
  [/toomanyrequests|Too Many Requests|rate limit/i, 'the registry limits the rate of pulls'],
  [/unauthorized|denied|forbidden|authoriz|no basic auth/i, 'the registry denies access, or has no such repository'],
  [/not found|manifest unknown/i, 'the registry has no such image or tag'],
  [/x509|certificate/i, "the registry's certificate is not trusted"],
  [/no such host|dial tcp|timeout|connection refused/i, 'the registry cannot be reached'],
];

export function imageFault({ snapshot, pod, workload, container, who }: ContainerCase): Explanation | undefined {
  const state = stringAt(container.status, 'state', 'waiting', 'reason') ?? '';
  if (!PULL_FAILURES.test(state)) return undefined;
  // During the back-off, older kubelets keep the registry's answer only in the event.
  const message =
    snapshot.lastEvent(pod, /^Failed: Failed to pull image/, container.name)?.message ??
    stringAt(container.status, 'state', 'waiting', 'message') ??
    '';
  const image = stringAt(container.spec, 'image') ?? '';
  const reasons = [
    adviceFor(`${state} ${message.replaceAll(image, '')}`, REASONS),
    ...snapshot.missing(pullSecretsOf(pod)).map(({ name }) => `its imagePullSecret ${name} does not exist`),
  ].filter(Boolean);
  const setImage = commandOn('set image', workload, `${container.name}=<image>`);
  return {
    severity: 'CRITICAL',
    cause: `${who} cannot pull image ${image}${reasons.length > 0 ? `: ${reasons.join('; ')}` : ''}`,
    evidence: [`${state}: ${message}`],
    fix: `Check the name, the tag and imagePullSecrets: ${setImage}`,
  };
}
