import type { ConsolePart } from "../../../app/feature.ts";
import { listPage } from "./list.tsx";
import { workPanel } from "./record.tsx";
import { workPage } from "./work.tsx";

export const workConsole: ConsolePart = {
  routes: [listPage, workPage],
  panels: { principal: (context, principal) => principal.kind === "agent" && workPanel(context, principal) },
};
