import type { ConsolePart } from "../route.ts";

export const activityConsole: ConsolePart = { routes: [], styles: "" };
