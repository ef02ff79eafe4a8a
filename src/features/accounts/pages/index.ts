import type { ConsolePart } from "../../../app/feature.ts";
import { accountConnectRoutes } from "./connect.tsx";
import { accountListRoutes, accountNotice, accountsCard } from "./list.tsx";

export const accountsConsole: ConsolePart = {
  routes: [...accountConnectRoutes, ...accountListRoutes],
  panels: { principal: accountsCard, approvalWarnings: accountNotice },
};
