import { pullSecretsOf } from '../../../../model/references.ts';
import { type Explanation, firstMatch } from '../../finding.ts';
import { create, orElse, patchContainer } from '../../fix.ts';
import type { ContainerCase } from './pod-case.ts';

const PULL_FAILURES =
  /^(ErrImage|ImagePullBackOff|InvalidImageName|ImageInspectError|RegistryUnavailable|SignatureValidationFailed)/;

/** These hit every image of a registry alike. */
const REGISTRY_FAILURES = /toomanyrequests|Too Many Requests|x509|no such host|dial tcp/i;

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
  const { reason: state = '', message: waiting = '' } = container.status?.state?.waiting ?? {};
  if (!PULL_FAILURES.test(state)) return undefined;
  // During the back-off, older kubelets keep the registry's answer only in the event.
  const message = snapshot.lastEvent(pod, /^Failed: Failed to pull image/, container.name)?.message ?? waiting;
  const { image = '' } = container.spec;
  const reason = firstMatch(`${state} ${message.replaceAll(image, '')}`, REASONS);
  const lost = snapshot.missing(pullSecretsOf(pod));
  const reasons = [reason, ...lost.map(({ name }) => `its imagePullSecret ${name} does not exist`)].filter(Boolean);
  const isRegistryWide = REGISTRY_FAILURES.test(message.replaceAll(image, ''));
  const setImage = patchContainer(
    isRegistryWide
      ? "Restore the nodes' access to the registry, or take the image from another"
      : 'Check the name and the tag of its image, and correct them',
    workload,
    container.name,
    { image: '<image>' },
  );
  const [secret] = lost;
  return {
    severity: 'CRITICAL',
    cause: `${who} cannot pull image ${image}${reasons.length > 0 ? `: ${reasons.join('; ')}` : ''}`,
    evidence: [`${state}: ${message}`],
    sharedCause: `${isRegistryWide ? image.split('/', 1).join() : image} ${reason}`,
    fix: orElse(
      setImage,
      secret && create('Or provide the login', secret.namespace, `<docker-registry Secret ${secret.name}>`),
    ),
  };
}
