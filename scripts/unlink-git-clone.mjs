// `npm install --global GIT_URL` replaces the package's folder with a link to a temporary clone, unpacks the package
// through that link, and deletes the clone. Putting the folder back lets the install survive.
import { execSync } from 'node:child_process';
import { existsSync, mkdirSync, realpathSync, unlinkSync } from 'node:fs';
import path from 'node:path';

const clone = realpathSync('.');
if (path.basename(clone).startsWith('git-clone')) {
  const installed = path.join(execSync('npm root --global', { encoding: 'utf8' }).trim(), 'kubegate');
  if (existsSync(installed) && realpathSync(installed) === clone) {
    unlinkSync(installed);
    mkdirSync(installed);
  }
}
