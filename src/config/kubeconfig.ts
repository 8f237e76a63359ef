import { statSync } from 'node:fs';
import path from 'node:path';
import * as z from 'zod';
import { isObject, stringAt } from '../json.ts';
import type { KubeconfigSource } from './kubeconfig-source.ts';
import { parseKubectlYaml, readConfigFile } from './yaml.ts';

/** The kubeconfig context that a call uses. */
export interface Connection {
  context: string;
  cluster: KubeCluster;
  namespace: string | undefined;
  /** Changes when the kubeconfig does. */
  revision: string;
}

export interface KubeContext {
  name: string;
  cluster: string;
  user: string;
  namespace: string | undefined;
}

/** Where a cluster of the kubeconfig is, and who vouches for it. */
export interface KubeCluster {
  name: string;
  server: string;
  tlsServerName: string | undefined;
  /** In base64. */
  authorityData: string | undefined;
  authorityFile: string | undefined;
}

/** A cluster or a user as the file has it, credentials included. */
export interface KubeconfigEntry {
  name: string;
  /** Its relative paths start here. */
  folder: string;
  fields: Record<string, unknown>;
}

export interface Kubeconfig {
  /** Changes whenever one of the files does. */
  revision: string;
  found: boolean;
  currentContext: string | undefined;
  contexts: KubeContext[];
  /** The clusters that have a server. */
  clusters: KubeCluster[];
  /** Certificates, keys, token files and credential plugins. */
  namedFiles: string[];
  clusterEntries: KubeconfigEntry[];
  userEntries: KubeconfigEntry[];
}

const word = z.coerce.string().nullish();
const name = z.coerce.string();

/** kubectl passes over a list that is absent, and over an empty entry of one. */
function listOf<T>(entry: z.ZodType<T>): z.ZodType<T[]> {
  return z
    .array(entry.nullable())
    .nullish()
    .transform((entries) => (entries ?? []).filter((each) => each !== null));
}

const clusterSchema = z.looseObject({
  server: word,
  'tls-server-name': word,
  'certificate-authority': word,
  'certificate-authority-data': word,
});

const userSchema = z.looseObject({
  'client-certificate': word,
  'client-key': word,
  tokenFile: word,
  exec: z
    .looseObject({
      command: word,
      args: z.array(word).nullish(),
      env: z.array(z.looseObject({ value: word })).nullish(),
    })
    .nullish(),
});

const schema = z.object({
  'current-context': word,
  contexts: listOf(z.object({ name, context: z.object({ cluster: word, user: word, namespace: word }).nullish() })),
  clusters: listOf(z.object({ name, cluster: clusterSchema.nullish() })),
  users: listOf(z.object({ name: word, user: userSchema.nullish() })),
});

function parse(text: string, label: string, folder: string): Omit<Kubeconfig, 'revision' | 'found'> {
  const config = parseKubectlYaml(text, schema, label);
  const { clusters, contexts, users } = config;
  const named = [
    ...clusters.map(({ cluster }) => cluster?.['certificate-authority']),
    ...users.flatMap(({ user }) => [
      user?.['client-certificate'],
      user?.['client-key'],
      user?.tokenFile,
      user?.exec?.command,
      ...(user?.exec?.args ?? []).map((argument) => argument?.replace(/^--[\w-]+=/, '')),
      ...(user?.exec?.env ?? []).map(({ value }) => value),
    ]),
  ];
  return {
    currentContext: config['current-context'] || undefined,
    contexts: contexts.map((entry) => ({
      name: entry.name,
      cluster: entry.context?.cluster ?? '',
      user: entry.context?.user ?? '',
      namespace: entry.context?.namespace || undefined,
    })),
    clusters: clusters
      .filter(({ cluster }) => cluster?.server)
      .map(({ name, cluster }) => ({
        name,
        server: cluster?.server ?? '',
        tlsServerName: cluster?.['tls-server-name'] || undefined,
        authorityData: cluster?.['certificate-authority-data'] || undefined,
        authorityFile: cluster?.['certificate-authority']
          ? path.resolve(folder, cluster['certificate-authority'])
          : undefined,
      })),
    namedFiles: named.flatMap((file) => (file ? path.resolve(folder, file) : [])),
    clusterEntries: clusters.map(({ name, cluster }) => ({ name, folder, fields: cluster ?? {} })),
    userEntries: users.map(({ name, user }) => ({ name: name ?? '', folder, fields: user ?? {} })),
  };
}

/** The first entry of a name wins, as in kubectl. */
export function entriesOf(
  config: Kubeconfig,
  context: string,
): Record<'cluster' | 'user', KubeconfigEntry | undefined> {
  const { cluster, user } = config.contexts.find((candidate) => candidate.name === context) ?? {};
  return {
    cluster: config.clusterEntries.find((entry) => entry.name === cluster),
    user: config.userEntries.find((entry) => entry.name === user),
  };
}

/** The context's credential plugin: an absolute path, or a bare name that is looked up on PATH. */
export function pluginOf(config: Kubeconfig, context: string): string | undefined {
  const { user } = entriesOf(config, context);
  const exec = user?.fields.exec;
  const command = isObject(exec) && stringAt(exec, 'command');
  if (!user || !command) return undefined;
  return path.basename(command) === command ? command : path.resolve(user.folder, command);
}

/** Empty for a file that is missing or out of reach. */
function stampOf(file: string): string {
  try {
    const { ino, size, ctimeMs } = statSync(file);
    return `${ino}:${size}:${ctimeMs}`;
  } catch {
    return '';
  }
}

/** Gives the kubeconfig as it is now, parsing it again only after a file has changed. */
export class KubeconfigReader {
  private cached: Kubeconfig | undefined;

  constructor(readonly source: KubeconfigSource) {}

  read(): Kubeconfig {
    const { source } = this;
    if ('text' in source) {
      return (this.cached ??= { revision: '', found: true, ...parse(source.text, source.label, '.') });
    }

    const present = source.files.map((file) => ({ file, stamp: stampOf(file) })).filter(({ stamp }) => stamp);
    const revision = present.map(({ stamp }) => stamp).join();
    if (this.cached?.revision === revision) return this.cached;

    const parts = present.map(({ file }) => {
      const label = `The kubeconfig ${file}`;
      return parse(readConfigFile(file, label), label, path.dirname(file));
    });
    const contexts = parts.flatMap((part) => part.contexts);
    // As in kubectl, the first file to set a value wins.
    return (this.cached = {
      revision,
      found: parts.length > 0,
      currentContext: parts.find((part) => part.currentContext)?.currentContext,
      contexts: contexts.filter((context) => contexts.find((first) => first.name === context.name) === context),
      clusters: parts.flatMap((part) => part.clusters),
      namedFiles: parts.flatMap((part) => part.namedFiles),
      clusterEntries: parts.flatMap((part) => part.clusterEntries),
      userEntries: parts.flatMap((part) => part.userEntries),
    });
  }
}
