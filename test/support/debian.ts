import { spawnSync } from "node:child_process";
import { existsSync } from "node:fs";
import { delimiter, resolve } from "node:path";

/** The first of these that exists: a name on PATH, or an absolute path. */
function locate(names) {
  const folders = process.env.PATH.split(delimiter);
  return names
    .flatMap((name) => folders.map((folder) => resolve(folder, name)))
    .find((path) => existsSync(path));
}

/** Only where that needs no password. The lock timeout lets two test files ask at once. */
function install(debianPackage) {
  if (!locate(["apt-get"])) return;
  console.error(`Installing ${debianPackage} with apt-get …`);
  const apt = [
    ...(process.getuid() === 0 ? [] : ["sudo", "-n"]),
    "apt-get",
    "-qq",
    "-o",
    "DPkg::Lock::Timeout=600",
  ];
  for (const step of [["update"], ["install", "-y", "--no-install-recommends", debianPackage]]) {
    const [command, ...args] = [...apt, ...step];
    spawnSync(command, args, {
      stdio: ["ignore", "ignore", 2],
      env: { ...process.env, DEBIAN_FRONTEND: "noninteractive" },
    });
  }
}

/** The path of a program: from its environment variable, among `names`, or else newly installed. */
export function findProgram({ variable, names, debianPackage }) {
  const installed = () => process.env[variable] || locate(names);
  if (!installed()) install(debianPackage);
  const path = installed();
  if (path) return path;
  throw new Error(`This test needs ${names[0]}. Put it on PATH, or set ${variable} to its path.`);
}
