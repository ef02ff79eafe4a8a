import type { ConsolePart } from "../../feature.ts";
import { actionPage, bodyDownload } from "./action.tsx";
import { batchPage } from "./batch.tsx";
import { inboxPage } from "./inbox.tsx";
import { revokeGrant, standingPage } from "./standing.tsx";
import { approvalStyles } from "./styles.ts";
import { votes } from "./votes.tsx";
import { withdrawal } from "./withdraw.tsx";

export const approvalsConsole: ConsolePart = {
  routes: [inboxPage, actionPage, bodyDownload, batchPage, votes, withdrawal, standingPage, revokeGrant],
  styles: approvalStyles,
};
