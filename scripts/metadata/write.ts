import { execSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { dump } from 'js-yaml';
import { METADATA } from './files.ts';

for (const [file, content] of Object.entries(METADATA)) {
  writeFileSync(file, file.endsWith('.yaml') ? dump(content) : JSON.stringify(content));
}
execSync(`oxfmt ${Object.keys(METADATA).join(' ')}`, { stdio: 'inherit' });
