/** `*` matches any run of characters and `?` one. It takes at most pattern × text steps, whatever the input. */
export function matchesGlob(pattern: string, text: string): boolean {
  let inPattern = 0;
  let inText = 0;
  let lastStar = -1;
  let starEnd = 0;
  while (inText < text.length) {
    if (pattern[inPattern] === '*') {
      lastStar = inPattern++;
      starEnd = inText;
    } else if (pattern[inPattern] === '?' || pattern[inPattern] === text[inText]) {
      inPattern++;
      inText++;
    } else if (lastStar >= 0) {
      inPattern = lastStar + 1;
      inText = ++starEnd;
    } else {
      return false;
    }
  }
  while (pattern[inPattern] === '*') inPattern++;
  return inPattern === pattern.length;
}

export function matchesAny(patterns: readonly string[], text: string): boolean {
  return patterns.some((pattern) => matchesGlob(pattern, text));
}

/** For names that are always lower-case, so that a pattern typed with capitals still holds. */
export function matchesAnyCase(patterns: readonly string[], text: string): boolean {
  return patterns.some((pattern) => matchesGlob(pattern.toLowerCase(), text.toLowerCase()));
}

export function isGlob(pattern: string): boolean {
  return /[*?]/.test(pattern);
}
