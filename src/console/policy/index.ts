import type { ConsolePart } from "../route.ts";

export const policyConsole: ConsolePart = { routes: [], styles: "" };
