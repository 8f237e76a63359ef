import { readFileSync } from 'node:fs';
import { load } from 'js-yaml';
import { expect, test } from 'vitest';
import { METADATA } from '../../scripts/metadata/files.ts';

const read = (file) => readFileSync(new URL(`../../${file}`, import.meta.url), 'utf8');

test.each(Object.entries(METADATA))('%s says what the code says', (file, content) => {
  expect(load(read(file)), 'Run `npm run metadata`.').toEqual(content);
});

test("server.json keeps to the registry's limits", () => {
  const { name, description } = JSON.parse(read('server.json'));
  expect(name).toMatch(/^[a-zA-Z0-9.-]+\/[a-zA-Z0-9._-]+$/);
  expect(description.length).toBeLessThanOrEqual(100);
});

test('the image has the kubectl and the helm that the tests use, each with a checksum', () => {
  const harness = read('tests/cluster/cluster');
  const [kubectl, helm] = [/^VERSION=(\S+)/m, /kubernetes-helm=(4\S+)/].map((pattern) => pattern.exec(harness)[1]);
  const checked = [...read('Dockerfile').matchAll(/^ADD --checksum=sha256:[\da-f]{64} \\\n +(\S+)/gm)];
  expect(checked.map(([, url]) => url)).toEqual(
    ['amd64', 'arm64'].flatMap((architecture) => [
      `https://dl.k8s.io/release/v${kubectl}/bin/linux/${architecture}/kubectl`,
      `https://get.helm.sh/helm-v${helm}-linux-${architecture}.tar.gz`,
    ]),
  );
});
