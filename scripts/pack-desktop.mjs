// Packs the built server as a Claude Desktop extension: node scripts/pack-desktop.mjs [OUTPUT]
import { cpSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import path from 'node:path';
import { packExtension } from '@anthropic-ai/mcpb';

const [outputPath = 'kubegate.mcpb'] = process.argv.slice(2);
const extensionPath = mkdtempSync(path.join(tmpdir(), 'kubegate-desktop-'));
try {
  for (const entry of ['manifest.json', 'LICENSE', 'dist']) {
    cpSync(entry, path.join(extensionPath, entry), { recursive: true });
  }
  writeFileSync(path.join(extensionPath, 'package.json'), JSON.stringify({ type: 'module' }));
  if (!(await packExtension({ extensionPath, outputPath }))) process.exitCode = 1;
} finally {
  rmSync(extensionPath, { recursive: true });
}
