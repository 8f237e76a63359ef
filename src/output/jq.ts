import { raw } from 'jq-wasm/inline';

/** jq runs as WebAssembly with its own empty file system and made-up environment. */
export async function runJq(json: string, filter: string): Promise<{ text: string; error?: string }> {
  // The space keeps a filter such as `-f` from being read as a flag.
  const { stdout, stderr, exitCode } = await raw(json, ` ${filter}`, ['--compact-output']);
  return exitCode === 0 ? { text: stdout } : { text: '', error: stderr || `jq ended with code ${exitCode}.` };
}
