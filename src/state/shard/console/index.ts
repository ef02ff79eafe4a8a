import { gated, type ShardPart } from "../scope.ts";
import { readInbox } from "./inbox.ts";
import { previewKill } from "./kill-preview.ts";

export const consolePart = {
  schemas: [],
  operations: { readInbox: gated(readInbox), previewKill: gated(previewKill) },
  chores: {},
} satisfies ShardPart;
