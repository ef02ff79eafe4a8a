import { mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { temporaryDir } from "./gateway.ts";
import { installedOnce } from "./programs.ts";

test("a failed install leaves nothing, and installs that race all get the one that finished first", async () => {
  const home = temporaryDir();
  onTestFinished(() => rmSync(home, { recursive: true }));
  const install = (text, wait) =>
    installedOnce(
      "tool",
      async (folder) => {
        mkdirSync(folder);
        await wait;
        writeFileSync(join(folder, "tool"), text);
      },
      home,
    );
  await expect(install("never", Promise.reject(new Error("Offline.")))).rejects.toThrow("Offline.");
  expect(readdirSync(home)).toEqual([]);
  const first = install("first");
  const folders = await Promise.all([first, install("second", first)]);
  expect(folders.map((folder) => readFileSync(join(folder, "tool"), "utf8"))).toEqual(["first", "first"]);
  expect(readdirSync(home)).toHaveLength(2);
});
