import { gated, type ShardPart } from "../scope.ts";
import { readInbox } from "./inbox.ts";

export const consolePart = {
  schemas: [],
  operations: { readInbox: gated(readInbox) },
  chores: {},
} satisfies ShardPart;
