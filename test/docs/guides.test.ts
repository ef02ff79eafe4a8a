// Follows each guide in one shell. A block after "save this as `NAME`" is a file, an `sh` block is typed in,
// and a `text` block has lines that must then appear in order, with … for anything.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { cpSync, mkdirSync, readdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { dirname, join } from "node:path";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { installClient } from "../support/client-package.ts";
import { temporaryDir } from "../support/gateway.ts";

const ROOT = join(import.meta.dirname, "..", "..");
const GUIDES = join(ROOT, "docs", "guides");
const LIBRARIES = ["ai", "stripe", "zod", "@hono/node-server", "@modelcontextprotocol"];
const BLOCK = /(?<prose>[\s\S]*?)^```(?<language>\w+)\n(?<content>[\s\S]*?)^```$/gm;
const installed = temporaryDir();

beforeAll(async () => {
  await installClient(installed);
  const link = (name, target) => {
    const path = join(installed, "node_modules", name);
    mkdirSync(dirname(path), { recursive: true });
    symlinkSync(target, path);
  };
  for (const name of LIBRARIES) link(name, join(ROOT, "node_modules", name));
  link(".bin/countersign", join(ROOT, "bin", "countersign.js"));
}, 300_000);
afterAll(() => rmSync(installed, { recursive: true }));

/** The guides' two ports may be taken on this machine. */
async function withFreePorts(guide) {
  const servers = [createServer(), createServer()];
  await Promise.all(servers.map((server) => once(server.listen(0, "127.0.0.1"), "listening")));
  const ports = { 8787: servers[0].address().port, 8790: servers[1].address().port };
  await Promise.all(servers.map((server) => once(server.close(), "close")));
  return guide.replace(/\b(8787|8790)\b/g, (port) => ports[port]);
}

function openShell(cwd) {
  const env = { ...process.env, COUNTERSIGN_URL: "", COUNTERSIGN_KEY: "", npm_config_offline: "true" };
  // In a process group of its own, so that the servers end with it.
  const bash = spawn("bash", ["-euo", "pipefail"], { cwd, env, detached: true });
  const closed = once(bash, "close");
  let output = "";
  bash.stdout.setEncoding("utf8").on("data", (text) => {
    output += text;
  });
  bash.stdin.write("exec 2>&1\n");

  async function shows(pattern) {
    const isOver = () => pattern.test(output) || bash.exitCode !== null;
    // On a time-out too, the assertion below reports what the shell printed.
    await Promise.allSettled([expect.poll(isOver, { timeout: 120_000 }).toBe(true)]);
    expect(output).toMatch(pattern);
  }
  return {
    shows,
    async type(commands) {
      output = "";
      bash.stdin.write(`{\n${commands}} < /dev/null\necho "(done)"\n`);
      await shows(/\(done\)$/m);
    },
    async close() {
      if (bash.stdout.readable) process.kill(-bash.pid);
      await closed;
    },
  };
}

function patternOf(lines) {
  const literal = (text) => text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&").replaceAll("…", ".*");
  const patterns = lines.trimEnd().split("\n").map(literal);
  return new RegExp(patterns.map((line) => `^${line}$`).join("[\\s\\S]*?"), "m");
}

test.each(readdirSync(GUIDES))("%s works as written", { timeout: 400_000 }, async (name) => {
  const cwd = temporaryDir();
  cpSync(installed, cwd, { recursive: true });
  const shell = openShell(cwd);
  onTestFinished(async () => {
    await shell.close();
    rmSync(cwd, { recursive: true, maxRetries: 5 });
  });

  const guide = await withFreePorts(readFileSync(join(GUIDES, name), "utf8"));
  const blocks = [...guide.matchAll(BLOCK)].map(({ groups }) => groups);
  expect(blocks.at(-1).language, "A guide ends with its result.").toBe("text");
  for (const { prose, language, content } of blocks) {
    if (language === "sh") await shell.type(content);
    else if (language === "text") await shell.shows(patternOf(content));
    else writeFileSync(join(cwd, /save this as `(.+?)`/i.exec(prose)[1]), content);
  }
});
