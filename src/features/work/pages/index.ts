import type { ConsolePart } from "../../../app/console/route.ts";
import { listPage } from "./list.tsx";
import { workPage } from "./work.tsx";

export { workPanel } from "./record.tsx";

export const workConsole: ConsolePart = { routes: [listPage, workPage], styles: "" };
