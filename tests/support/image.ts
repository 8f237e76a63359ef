// The image that the chart's tests run. With no Docker engine, it is a folder with what the Dockerfile would put in.
import { cpSync, mkdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import path from 'node:path';
import { SCRIPT } from '../cluster/harness.mjs';
import { CHECKOUT } from './checkout.ts';
import { afterFile, cluster, run, succeed, temporaryFolder, unique } from './cluster.ts';

export const NO_IMAGE =
  !cluster.harnessEnv &&
  !process.env.TEST_IMAGE &&
  'The chart is not installed: load the Dockerfile\'s image into the cluster ("kind load docker-image") and name it in TEST_IMAGE.';

const PROGRAMS = ['kubectl', 'helm', 'curl', 'env', 'sh', 'sleep', 'rm'];

const harness = (...args) => succeed(SCRIPT, args, { env: cluster.harnessEnv });

async function fillFolder(root) {
  const copy = (from, to) => cpSync(from, path.join(root, to), { recursive: true, dereference: true });
  const programs = (await succeed('which', PROGRAMS)).trim().split('\n');
  for (const program of [process.execPath, ...programs]) {
    copy(program, `usr/bin/${path.basename(program)}`);
    for (const library of (await run('ldd', [program])).stdout.match(/\/\S+/g) ?? []) copy(library, library);
  }
  for (const entry of ['dist', 'package.json']) copy(path.join(CHECKOUT, entry), `opt/kubegate/${entry}`);
  for (const folder of ['etc', 'home/node', 'run', 'tmp', 'usr/local/bin', 'var']) {
    mkdirSync(path.join(root, folder), { recursive: true });
  }
  const links = { bin: 'usr/bin', 'var/run': '/run', 'usr/local/bin/kubegate': '/opt/kubegate/dist/index.js' };
  for (const [link, target] of Object.entries(links)) symlinkSync(target, path.join(root, link));
  writeFileSync(path.join(root, 'etc/passwd'), 'node:x:1000:1000::/home/node:/bin/sh\n');
}

/** Gives the chart's `image` values. */
export async function loadImage() {
  if (process.env.TEST_IMAGE) {
    const [, repository, tag] = /^(.*):([^:]+)$/.exec(process.env.TEST_IMAGE);
    return { repository, tag };
  }
  const dockerfile = readFileSync(path.join(CHECKOUT, 'Dockerfile'), 'utf8');
  const instruction = (name) => [...dockerfile.matchAll(new RegExp(`^${name} (.*)`, 'gm'))].at(-1)[1];
  const config = {
    Entrypoint: JSON.parse(instruction('ENTRYPOINT')),
    User: instruction('USER'),
    WorkingDir: instruction('WORKDIR'),
    Env: ['PATH=/usr/local/sbin:/usr/local/bin:/usr/bin'],
  };
  const root = path.join(temporaryFolder(), 'root');
  await fillFolder(root);
  const image = { repository: 'localhost/kubegate', tag: unique('test') };
  const name = `${image.repository}:${image.tag}`;
  await harness('image', root, JSON.stringify(config), name);
  rmSync(root, { recursive: true });
  const containerd = `--address=${cluster.harnessEnv.CLUSTER_STATE}/containerd.sock`;
  afterFile(() => harness('inside', 'ctr', containerd, '--namespace=k8s.io', 'images', 'remove', name));
  return image;
}
