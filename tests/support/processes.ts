import { execFileSync } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';
import path from 'node:path';
import { cluster, writeFiles } from './cluster.ts';

function processTable() {
  return execFileSync('ps', ['-A', '-ww', '-o', 'pid=,ppid=,stat=,args='], { encoding: 'utf8', maxBuffer: 2 ** 26 })
    .split('\n')
    .flatMap((line) => {
      const [, pid, parent, state, args] = /^\s*(\d+)\s+(\d+)\s+(\S+)\s+(.*)$/.exec(line) ?? [];
      return pid && !state.startsWith('Z') ? { pid: Number(pid), parent: Number(parent), args } : [];
    });
}

export function childrenOf(pid, pattern = /./) {
  return processTable().filter(({ parent, args }) => parent === pid && pattern.test(args));
}

export function stillRunning(processes) {
  const running = processTable();
  return processes.filter(({ pid }) => running.some((each) => each.pid === pid));
}

/** Stand-ins that record each command line and then run the real kubectl or helm. */
export function recordingPrograms() {
  const wrapper = (program) =>
    `#!/bin/sh\nprintf '%s\\n' "${program} $*" >> "\${0%/*}/calls"\nPATH='${cluster.path}' exec ${program} "$@"\n`;
  const folder = writeFiles({ 'recording-kubectl': wrapper('kubectl'), 'recording-helm': wrapper('helm') }, 0o755);
  const log = path.join(folder, 'calls');
  return {
    env: { KUBECTL_PATH: path.join(folder, 'recording-kubectl'), HELM_PATH: path.join(folder, 'recording-helm') },
    calls: () => (existsSync(log) ? readFileSync(log, 'utf8').trimEnd().split('\n') : []),
  };
}
