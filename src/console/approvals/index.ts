import type { ConsolePart } from "../route.ts";
import { actionPage, bodyDownload } from "./action.tsx";
import { batchPage } from "./batch.tsx";
import { inboxPage } from "./inbox.tsx";
import { rulingChallenge, rulings } from "./rulings.ts";
import { revokeGrant, standingPage } from "./standing.tsx";
import { approvalStyles } from "./styles.ts";

export const approvalsConsole: ConsolePart = {
  routes: [
    inboxPage,
    actionPage,
    bodyDownload,
    batchPage,
    rulingChallenge,
    rulings,
    standingPage,
    revokeGrant,
  ],
  styles: approvalStyles,
};
