import type { Cluster } from '../cluster/cluster.ts';

/** What to look at, within the call's namespace. */
export interface Focus {
  object?: { resourceType: string; name: string } | undefined;
  labelSelector?: string | undefined;
  /** A Helm release, which stands for its objects and hooks. */
  release?: string | undefined;
}

export async function diagnosisText(cluster: Cluster, focus: Focus): Promise<string> {
  const { object } = focus;
  return object ? JSON.stringify((await cluster.reads.get(object.resourceType, object.name)).status) : '';
}
