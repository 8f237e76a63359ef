// Fails when a generated file no longer matches the code. `npm run docs` rewrites them.
import { expect, test } from 'vitest';
import * as z from 'zod';
import { policySchema } from '../../src/config/policy-file.ts';
import { VARIABLES } from '../../src/config/settings.ts';
import { changesNothing } from '../../src/policy/modes.ts';
import { listed, TOOLS } from '../../src/server/catalogue.ts';

const NOTICE = '<!-- Generated from the code by `npm run docs`. -->';
const row = (...cells) => `| ${cells.map((cell) => cell.replaceAll('|', '\\|')).join(' | ')} |`;
const table = (headers, rows) =>
  [row(...headers), row(...headers.map(() => '---')), ...rows.map((cells) => row(...cells))].join('\n');
const code = (value) => (value === undefined ? '' : `\`${value}\``);

function toolSection(tool) {
  const { name, description, inputSchema, annotations } = listed(tool);
  const modes = changesNothing(tool.effect)
    ? 'every mode'
    : tool.effect === 'remove'
      ? 'neither restricted mode'
      : 'non-destructive mode, but not read-only mode';
  const hint = annotations.readOnlyHint ? 'Read-only' : annotations.destructiveHint ? 'Destructive' : 'Not destructive';
  const rows = Object.entries(inputSchema.properties).map(([key, property]) => [
    code(key),
    property.enum?.map(code).join(', ') ?? (property.items ? `array of ${property.items.type}` : property.type),
    inputSchema.required?.includes(key) ? 'required' : code(property.default),
    property.description ?? '',
  ]);
  return [
    `## ${name}`,
    description,
    `${hint}. Offered in ${modes}.`,
    ...(rows.length > 0 ? [table(['argument', 'type', 'default', 'meaning'], rows)] : []),
  ];
}

test('docs/tools.md', async () => {
  const introduction = `[Calls and replies](calls.md) has the rules that hold for every tool, and the shapes of the replies.
The server also has the prompt \`k8s-diagnose\` (\`keyword\`, \`namespace\`) and the resources \`k8s://NAMESPACE/pods\`,
\`k8s://NAMESPACE/deployments\`, \`k8s://NAMESPACE/services\`, \`k8s://namespaces\` and \`k8s://nodes\`.`;
  await expect(
    `${['# Tools', NOTICE, introduction, ...TOOLS.flatMap(toolSection)].join('\n\n')}\n`,
  ).toMatchFileSnapshot('../../docs/tools.md');
});

test('docs/configuration.md', async () => {
  const introduction = `kubegate is configured by environment variables. An empty one is unset, and a malformed one stops the start. Lists are
separated by commas. In a glob, \`*\` matches any run of characters and \`?\` one. \`kubegate doctor\` shows the result.

The first kubeconfig source that is present wins: KUBECONFIG_YAML, KUBECONFIG_JSON, K8S_SERVER with K8S_TOKEN,
KUBECONFIG_PATH, KUBECONFIG, the pod's service account, \`~/.kube/config\`. A file is read again when it changes. A missing
one fails the calls, not the start.`;
  const sections = Object.entries(VARIABLES).flatMap(([topic, variables]) => [
    `## ${topic}`,
    table(
      ['variable', 'default', 'meaning'],
      Object.entries(variables).map(([name, schema]) => [
        code(name),
        code(schema.parse(undefined)),
        schema.description,
      ]),
    ),
  ]);
  await expect(`${['# Configuration', NOTICE, introduction, ...sections].join('\n\n')}\n`).toMatchFileSnapshot(
    '../../docs/configuration.md',
  );
});

test('schemas/policy.schema.json', async () => {
  const schema = {
    title: 'kubegate policy file',
    ...z.toJSONSchema(policySchema, { target: 'draft-7' }),
    required: ['version', 'default'],
  };
  await expect(`${JSON.stringify(schema, null, 2)}\n`).toMatchFileSnapshot('../../schemas/policy.schema.json');
});
