// Makes a fresh clone runnable, so that `npm test`, `npm run demo` and an install from git need no step before them.
import { execSync } from 'node:child_process';
import { existsSync } from 'node:fs';

const npm = (command) => execSync(`npm ${command}`, { stdio: 'inherit' });

// The flags undo those of an enclosing `npm install --global`, which installs none of the build's packages.
if (!existsSync('node_modules/esbuild')) npm('ci --include=dev --ignore-scripts --no-global --location=project');
npm('run --silent build');
