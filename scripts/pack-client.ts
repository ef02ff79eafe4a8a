// npm run pack-client -- DIR: builds the package countersign-client, and leaves its tarball in DIR.
import { execFileSync } from "node:child_process";
import { copyFileSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { Command } from "commander";
import { root } from "./toolchain.js";

const [dir] = new Command("npm run pack-client --")
  .description("Builds the package countersign-client, and prints the path of its tarball.")
  .argument("<dir>", "where to leave the tarball")
  .parse().args;
// npm runs a script in the project's root, and the user means the folder where they typed the command.
const destination = resolve(process.env.INIT_CWD ?? ".", dir);

const { version, type, engines, exports, dependencies } = JSON.parse(
  readFileSync(join(root, "package.json"), "utf8"),
);
const manifest = {
  name: "countersign-client",
  version,
  description: "The agent's client and the service's middleware for a Countersign gateway",
  type,
  engines,
  exports,
  sideEffects: false,
  dependencies: { jose: dependencies.jose },
  // Only its types are used, and they must be those of the service's own copy.
  peerDependencies: { hono: ">=4" },
};

const staging = mkdtempSync(join(tmpdir(), "countersign-client-"));
try {
  mkdirSync(destination, { recursive: true });
  // The compiler follows src/client's imports, so the package has no more of the kernel than that.
  const build = ["-p", join(root, "tsconfig.client.json"), "--outDir", join(staging, "dist")];
  execFileSync(join(root, "node_modules", ".bin", "tsc"), build, { stdio: "inherit" });
  writeFileSync(join(staging, "package.json"), `${JSON.stringify(manifest, null, 2)}\n`);
  copyFileSync(join(root, "src", "client", "README.md"), join(staging, "README.md"));
  const pack = ["pack", "--silent", "--pack-destination", destination];
  console.log(join(destination, execFileSync("npm", pack, { cwd: staging, encoding: "utf8" }).trim()));
} finally {
  rmSync(staging, { recursive: true, force: true });
}
