import { dump } from 'js-yaml';
import { type Json, restoreIntegers, stringifyJson } from '../json.ts';
import type { DataFormat } from './reply.ts';

export function toYaml(value: Json): string {
  return restoreIntegers(dump(value, { lineWidth: -1, noRefs: true, seqNoIndent: true, skipInvalid: true }));
}

export function serialize(value: Json, format: DataFormat): string {
  return format === 'yaml' ? toYaml(value) : stringifyJson(value);
}

/** Lines up columns as kubectl does. */
export function toTable(rows: readonly string[][]): string {
  const widths: number[] = [];
  for (const row of rows) row.forEach((cell, column) => (widths[column] = Math.max(widths[column] ?? 3, cell.length)));
  const line = (row: string[]): string => row.map((cell, column) => cell.padEnd((widths[column] ?? 0) + 3)).join('');
  return rows.map((row) => `${line(row).trimEnd()}\n`).join('');
}

/** Reads a table that kubectl printed. Cells may be empty or hold spaces, so the header's offsets split them. */
export function parseTable(text: string): { headers: string[]; rows: string[][] } {
  const [header = '', ...lines] = text.split(/\r?\n/).filter((line) => line.trim());
  const columns = [...header.matchAll(/\S+(?: \S+)*/g)];
  const cells = (line: string): string[] => {
    const characters = Array.from(line);
    return columns.map((column, index) =>
      characters
        .slice(column.index, columns[index + 1]?.index)
        .join('')
        .trim(),
    );
  };
  return { headers: columns.map(([name]) => name), rows: lines.map(cells) };
}
