import { spawn } from 'node:child_process';
import type { Writable } from 'node:stream';

// Fixed text. It keeps the last line that it reads, and acts when its input closes, that is, when the server is gone.
const SCRIPT =
  'while read -r line; do groups=$line; done; for g in $groups; do kill -s KILL -- "-$g"; done; rm -rf -- "$1"';

/** Ends the children and removes the private folder even if the server is killed and cannot do so itself. */
export class Watchdog {
  private input: Writable | undefined;
  private groups = '';

  start(privateFolder: string): void {
    if (process.platform === 'win32') return;
    const child = spawn('/bin/sh', ['-c', SCRIPT, 'kubegate-watchdog', privateFolder], {
      stdio: ['pipe', 'ignore', 'ignore'],
      detached: true,
      env: { PATH: '/usr/bin:/bin' },
    });
    // An image without a shell has no use for it: there, everything ends with the container.
    child.on('error', () => undefined).unref();
    this.input = child.stdin.on('error', () => undefined);
    this.input.write(this.groups);
  }

  watch(processGroups: readonly number[]): void {
    this.groups = `${processGroups.join(' ')}\n`;
    this.input?.write(this.groups);
  }
}
