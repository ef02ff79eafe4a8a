import { Hono } from "hono";
import type { Env } from "../state/env.ts";

export const consoleApp = new Hono<{ Bindings: Env }>();
