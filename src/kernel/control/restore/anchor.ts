import { SECOND } from "../../model/time.ts";
import type { AlarmJob } from "../../runtime/alarm-jobs.ts";
import { within } from "../../runtime/clock.ts";
import type { ControlScope } from "../scope.ts";
import type { ControlMark } from "./marks.ts";
import { checkMark, markOf } from "./restores.ts";

const ANCHOR_KEY = "anchor/control.json";
/** Control's other alarm jobs wait for this one. */
const PATIENCE = 5 * SECOND;

/** Keeps Control's mark outside Control, so that a restore shows even when no shard had heard of the lost changes. */
export function anchorJob(): AlarmJob<ControlScope> {
  /** What this instance of Control has last seen in R2. */
  let anchored: string | undefined;
  async function renew(control: ControlScope): Promise<true> {
    const { BUCKET } = control.env;
    if (anchored === undefined) {
      const text = await (await BUCKET.get(ANCHOR_KEY))?.text();
      if (text) checkMark(control, JSON.parse(text) satisfies ControlMark);
      anchored = text ?? "";
    }
    const text = JSON.stringify(markOf(control));
    if (text !== anchored) await BUCKET.put(ANCHOR_KEY, text);
    anchored = text;
    return true;
  }
  return async (control) =>
    (await within(control.clock, PATIENCE, renew(control))) ? null : control.clock.now() + PATIENCE;
}
