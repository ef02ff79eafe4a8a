export const SECOND = 1000;
export const MINUTE = 60 * SECOND;
export const HOUR = 60 * MINUTE;
export const DAY = 24 * HOUR;

export const CLOCK_LEEWAY = 5 * SECOND;

const UNITS: Record<string, number> = { d: DAY, h: HOUR, m: MINUTE, s: SECOND, ms: 1 };

export function timestamp(milliseconds: number): string {
  return new Date(milliseconds).toISOString();
}

/** Milliseconds for `90s`, `24h` or `1h30m`; null for anything else. */
export function parseDuration(text: string): number | null {
  if (!/^(\d{1,6} ?(ms|[dhms]) ?){1,5}$/.test(text)) return null;
  let total = 0;
  for (const [, count, unit = ""] of text.matchAll(/(\d+) ?(ms|[dhms])/g)) {
    total += Number(count) * (UNITS[unit] ?? 0);
  }
  return total;
}

export function formatDuration(milliseconds: number): string {
  const [unit, size] = Object.entries(UNITS).find(([, size]) => milliseconds % size === 0) ?? ["ms", 1];
  return `${milliseconds / size}${unit}`;
}
