import type { Markup } from "./view.ts";

/** Strokes on a grid of 20 by 20. */
const PATHS = {
  inbox: "M3 11l2-7h10l2 7v5H3zM3 11h4l1 2h4l1-2h4",
  standing: "M4 9V8a3 3 0 013-3h9l-2.5-2.5M16 11v1a3 3 0 01-3 3H4l2.5 2.5",
  activity: "M2 10h3.5L8 4l4 12 2.5-6H18",
  work: "M5 3h10v14H5zM7.5 10l2 2 3-4",
  agents: "M4 7h12v9H4zM10 7V3.5M7.5 11v1M12.5 11v1",
  people: "M10 9.5a3 3 0 100-6 3 3 0 000 6zM4 17c0-6 12-6 12 0",
  keys: "M6.5 17a3.5 3.5 0 100-7 3.5 3.5 0 000 7zM9 11l7.5-7.5M14 6l2.5 2.5",
  policy: "M10 2.5l6 2V10c0 4-3 6.5-6 7.5-3-1-6-3.5-6-7.5V4.5z",
  changes: "M10 17a7 7 0 100-14 7 7 0 000 14zM10 6v4l2.5 2",
  kill: "M10 2.5V10M6 5a6.5 6.5 0 108 0",
};

export function Icon({ name }: { name: keyof typeof PATHS }): Markup {
  return (
    <svg class="icon" viewBox="0 0 20 20" aria-hidden="true">
      <path d={PATHS[name]} />
    </svg>
  );
}
