/** Whether a name fits a pattern in which `*` stands for any text. */
export function matchesPattern(pattern: string, name: string): boolean {
  if (!pattern.includes("*")) return pattern === name;
  const [first = "", ...parts] = pattern.split("*");
  const last = parts.pop() ?? "";
  if (!name.startsWith(first)) return false;
  let position = first.length;
  for (const part of parts) {
    const found = name.indexOf(part, position);
    if (found === -1) return false;
    position = found + part.length;
  }
  return name.length - last.length >= position && name.endsWith(last);
}

export function matchesAny(patterns: string[], name: string): boolean {
  return patterns.some((pattern) => matchesPattern(pattern, name));
}
