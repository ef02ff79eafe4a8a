import { execFile } from "node:child_process";
import { readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";

const ROOT = join(import.meta.dirname, "..", "..");
const run = promisify(execFile);

/**
 * Packs countersign-client and has npm install it in an empty folder. npm is offline with an empty cache,
 * and the dependencies that the package declares come from this checkout.
 */
export async function installClient(cwd) {
  await run("npm", ["--prefix", ROOT, "run", "pack-client", "--", "tarballs"], { cwd });
  const tarballs = () => readdirSync(join(cwd, "tarballs")).map((name) => `./tarballs/${name}`);
  const { stdout } = await run("tar", ["-xzOf", ...tarballs(), "package/package.json"], { cwd });
  const { dependencies, peerDependencies } = JSON.parse(stdout);
  for (const name of Object.keys({ ...dependencies, ...peerDependencies }))
    await run("tar", ["-czf", `tarballs/${name}.tgz`, "-C", join(ROOT, "node_modules"), name], { cwd });
  writeFileSync(join(cwd, "package.json"), '{ "private": true, "type": "module" }\n');
  await run("npm", ["install", "--offline", "--no-audit", "--cache", ".npm", ...tarballs()], { cwd });
}
