// npm run check-package [-- --git]: installs the package in an empty folder, as a user would, and uses it there.
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { pathToFileURL } from "node:url";
import { root } from "./toolchain.js";

const MAX_BUNDLE_KIB = 1_000_000 / 1024;
const cwd = mkdtempSync(join(tmpdir(), "countersign-package-"));
const bin = join(cwd, "node_modules", ".bin", "countersign");

function run(command, ...args) {
  console.log(`$ ${[command, ...args].join(" ")}`);
  return execFileSync(command, args, { cwd, encoding: "utf8", stdio: ["ignore", "pipe", "inherit"] });
}

function source() {
  if (process.argv.includes("--git")) return `git+${pathToFileURL(root)}`;
  const packed = execFileSync("npm", ["pack", "--silent", "--pack-destination", cwd], {
    cwd: root,
    encoding: "utf8",
  });
  return `./${packed.trim().split("\n").at(-1)}`;
}

async function checkDev() {
  const dev = spawn(bin, ["dev", "--policy", "policy.yaml", "--port", "0"], {
    cwd,
    env: { ...process.env, UPSTREAM_PAY: "unused" },
    stdio: ["ignore", "ignore", "inherit"],
  });
  const exited = once(dev, "exit");
  try {
    const ready = join(cwd, ".countersign", "dev.json");
    while (!existsSync(ready) && dev.exitCode === null) await setTimeout(50);
    run(bin, "doctor");
    const page = await fetch(
      `${JSON.parse(readFileSync(ready, "utf8")).url.replace("127.0.0.1", "localhost")}/gate/console`,
    );
    if (!(await page.text()).includes("<main")) throw new Error(`The console answered ${page.status}.`);
  } finally {
    dev.kill();
    await exited;
  }
}

function checkImports() {
  writeFileSync(join(cwd, "use.ts"), readFileSync(join(root, "test", "fixtures", "package-user.ts")));
  const strict = ["--noEmit", "--strict", "--module", "nodenext", "--types", ""];
  run(join(root, "node_modules", ".bin", "tsc"), ...strict, "use.ts");
  run(process.execPath, "use.ts");
}

try {
  writeFileSync(join(cwd, "package.json"), '{ "private": true, "type": "module" }\n');
  run("npm", "install", "--prefer-offline", "--no-audit", "--no-fund", source());
  run(bin, "init");
  run(bin, "demo");
  await checkDev();
  checkImports();
  const size = Number(/gzip: ([\d.]+) KiB/.exec(run(bin, "deploy", "--dry-run"))[1]);
  if (size > MAX_BUNDLE_KIB) throw new Error(`The Worker is ${size} KiB gzipped, which is over 1 MB.`);
  console.log(`The package works. Its Worker is ${size} KiB gzipped.`);
} finally {
  rmSync(cwd, { recursive: true, force: true, maxRetries: 5 });
}
