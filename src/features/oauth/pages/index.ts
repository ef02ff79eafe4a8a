import type { ConsolePart } from "../../../app/feature.ts";
import { connectionRoutes, connectionsCard } from "./connections.tsx";
import { consentRoutes } from "./consent.tsx";

export const oauthConsole: ConsolePart = {
  routes: [...consentRoutes, ...connectionRoutes],
  panels: { principal: connectionsCard },
};
