import { readInbox } from "./inbox.ts";
import { countKillEffects } from "./kill-preview.ts";
import { leased, type ShardPart } from "./scope.ts";

export const consolePart = {
  schemas: [],
  operations: { readInbox: leased(readInbox), previewKill: leased(countKillEffects) },
  chores: {},
} satisfies ShardPart;
