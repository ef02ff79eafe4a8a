import type { Home } from "../../model/ids.ts";
import { setting } from "../snapshot.ts";

/** An object that was found to have lost part of its history. */
export interface Restore {
  home: Home;
  detectedAt: number;
  /** Completes "It was restored or emptied: …". */
  sign: string;
}

/** The restores that no admin has recovered from yet. */
export const RESTORES = setting<Restore[]>("restores", []);

/** How far Control had come when someone last heard from it. Control can never truly be behind it. */
export interface ControlMark {
  epoch: number;
  size: number;
  head: string | null;
}

/** For someone who has heard only of an epoch. */
export function epochMark(epoch: number): ControlMark {
  return { epoch, size: 0, head: null };
}

/** The last checkpoint that Control accepted from a shard. */
export interface RecordedCheckpoint {
  /** Rises with each recovery of the shard, so that a delayed message from before it changes nothing. */
  generation: number;
  size: number;
  head: string | null;
}

export const NOTHING_RECORDED: RecordedCheckpoint = { generation: 0, size: 0, head: null };
