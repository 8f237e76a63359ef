import { startCluster } from './harness.mjs';

export default async function setUp(project) {
  const { stop, ...cluster } = await startCluster();
  project.provide('cluster', cluster);
  return stop;
}
