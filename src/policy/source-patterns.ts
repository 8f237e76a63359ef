import { matchesGlob } from './glob.ts';

export function isUrl(source: string): boolean {
  return /^[a-z][a-z0-9+.-]+:\/\//i.test(source);
}

/** A pattern also covers everything beneath what it names. */
export function coversPath(pattern: string, file: string): boolean {
  const [wanted = '', given = ''] = [pattern, file].map((text) => text.replaceAll('\\', '/').replace(/\/+$/, ''));
  return matchesGlob(wanted, given) || matchesGlob(`${wanted}/*`, `${given}/`);
}

/** The host is matched by itself, so that a `*` in it cannot reach into the path. */
export function coversUrl(pattern: string, url: URL): boolean {
  if (pattern === '*') return true;
  const [, origin, path = ''] = /^([^/]+:\/\/[^/]*)(.*)$/.exec(pattern) ?? [];
  if (origin === undefined || /%2f|%5c|%2e|\/\.\.(\/|$)/i.test(url.pathname)) return false;
  return (
    matchesGlob(origin.toLowerCase(), `${url.protocol}//${url.host.toLowerCase()}`) && coversPath(path, url.pathname)
  );
}
