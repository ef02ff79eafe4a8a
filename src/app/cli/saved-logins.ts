import { existsSync, mkdirSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, join } from "node:path";
import * as z from "zod";
import { readJsonFile, writePrivateJson } from "./files.ts";

const loginSchema = z.object({
  url: z.string(),
  principal: z.string(),
  key: z.string(),
  expires_at: z.iso.datetime(),
});

/** A key that `countersign login` got. */
export type SavedLogin = z.infer<typeof loginSchema>;

/** The user's own, or those of the local gateway in `devDir`, which go when its state goes. */
export function loginsFile(devDir?: string): string {
  const config = process.env.XDG_CONFIG_HOME || join(homedir(), ".config");
  return join(devDir ?? join(config, "countersign"), "logins.json");
}

/** One for each gateway, the latest first. */
export function savedLogins(file: string): SavedLogin[] {
  return existsSync(file) ? readJsonFile(file, z.array(loginSchema), "a list of logins") : [];
}

/** Null forgets the gateway's login. */
export function saveLogin(file: string, url: string, login: SavedLogin | null): void {
  const others = savedLogins(file).filter((one) => one.url !== url);
  mkdirSync(dirname(file), { recursive: true, mode: 0o700 });
  writePrivateJson(file, login ? [login, ...others] : others);
}
