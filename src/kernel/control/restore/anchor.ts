import { SECOND } from "../../model/time.ts";
import { within } from "../../runtime/host.ts";
import type { ControlScope } from "../scope.ts";
import type { ControlMark } from "./marks.ts";
import { checkMark, markOf } from "./restores.ts";

const ANCHOR_KEY = "anchor/control.json";
/** Control's other chores wait for this one. */
const PATIENCE = 5 * SECOND;

/** What each running Control has last seen in R2. */
const anchored = new WeakMap<ControlScope, string>();

async function renewAnchor(control: ControlScope): Promise<true> {
  const { BUCKET } = control.env;
  if (!anchored.has(control)) {
    const text = await (await BUCKET.get(ANCHOR_KEY))?.text();
    if (text) checkMark(control, JSON.parse(text) satisfies ControlMark);
    anchored.set(control, text ?? "");
  }
  const text = JSON.stringify(markOf(control));
  if (text !== anchored.get(control)) await BUCKET.put(ANCHOR_KEY, text);
  anchored.set(control, text);
  return true;
}

/** Keeps Control's mark outside Control, so that a restore shows even when no shard had heard of the lost changes. */
export async function anchorControl(control: ControlScope): Promise<number | null> {
  return (await within(control.clock, PATIENCE, renewAnchor(control)))
    ? null
    : control.clock.now() + PATIENCE;
}
