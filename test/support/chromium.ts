import { spawnSync } from "node:child_process";
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";

/** The browser that people use comes first. The headless shell is a cut-down one, and a last resort. */
const NAMES = [
  "chromium",
  "chromium-browser",
  "google-chrome",
  "google-chrome-stable",
  "chromium-headless-shell",
];
const MAC_CHROME = "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome";

function onPath(names) {
  const folders = process.env.PATH.split(delimiter);
  return names
    .flatMap((name) => folders.map((folder) => join(folder, name)))
    .find((path) => existsSync(path));
}

function installed() {
  return process.env.CHROMIUM || onPath(NAMES) || (existsSync(MAC_CHROME) ? MAC_CHROME : undefined);
}

/** Only where that needs no password. The lock timeout lets two test files ask at once. */
function install() {
  if (!onPath(["apt-get"])) return;
  console.error("Installing Chromium with apt-get …");
  const apt = [
    ...(process.getuid() === 0 ? [] : ["sudo", "-n"]),
    "apt-get",
    "-qq",
    "-o",
    "DPkg::Lock::Timeout=600",
  ];
  for (const step of [["update"], ["install", "-y", "--no-install-recommends", "chromium"]]) {
    const [command, ...args] = [...apt, ...step];
    spawnSync(command, args, {
      stdio: ["ignore", "ignore", 2],
      env: { ...process.env, DEBIAN_FRONTEND: "noninteractive" },
    });
  }
}

/** The path of a Chromium or Chrome, which is installed first if there is none. */
export function findChromium() {
  if (!installed()) install();
  const path = installed();
  if (path) return path;
  throw new Error("The browser tests need Chromium or Chrome. Put one on PATH, or set CHROMIUM to its path.");
}
