import { execFile } from "node:child_process";
import { createHash } from "node:crypto";
import { existsSync, mkdirSync, mkdtempSync, readdirSync, rmSync, symlinkSync } from "node:fs";
import { basename, delimiter, join } from "node:path";

const TOOLCHAIN = join(import.meta.dirname, "..", "..", ".toolchain");

/** For a hook that may have to download a program first. */
export const INSTALL_TIMEOUT = 900_000;

/** Runs a program to its end. It gets no variable of this process but PATH, so no proxy, profile or real key. */
export function run(program, args, { cwd, env, input = "" } = {}) {
  const options = { cwd, env: { PATH: process.env.PATH, HOME: cwd, ...env }, maxBuffer: 64 * 1024 * 1024 };
  return new Promise((resolve) => {
    const child = execFile(program, args, options, (error, stdout, stderr) =>
      resolve({ code: error ? (error.code ?? error.signal) : 0, stdout, stderr }),
    );
    child.stdin.on("error", () => {}).end(input);
  });
}

async function must(program, args, options) {
  const { code, stdout, stderr } = await run(program, args, { env: process.env, ...options });
  if (code !== 0) throw new Error(`${program} ended with ${code}. ${stderr}`);
  return stdout;
}

/**
 * The folder under .toolchain that `install` has filled. Each attempt has a folder of its own, and publishes it with a
 * link, which only one can make. So test files may race, and an interrupted attempt is never used.
 */
export async function installedOnce(name, install, home = TOOLCHAIN) {
  const link = join(home, name);
  if (existsSync(link)) return link;
  mkdirSync(home, { recursive: true });
  const attempt = mkdtempSync(join(home, `.${name}-`));
  const [folder, scratch] = [join(attempt, "root"), join(attempt, "scratch")];
  try {
    mkdirSync(scratch);
    await install(folder, scratch);
    rmSync(scratch, { recursive: true });
    symlinkSync(join(basename(attempt), "root"), link);
  } catch (error) {
    rmSync(attempt, { recursive: true, force: true });
    if (!existsSync(link)) throw error;
  }
  return link;
}

/** The program that the variable names, or else conda-forge's. */
async function condaProgram(name, variable, packages) {
  if (process.env[variable]) return process.env[variable];
  const hash = createHash("sha256").update(packages.join()).digest("hex").slice(0, 8);
  const prefix = await installedOnce(`${name}-${hash}`, (folder, scratch) => {
    console.error(`Installing ${packages.join(", ")} into .toolchain …`);
    const create = ["create", "-y", "-q", "-p", folder, "-c", "conda-forge", ...packages];
    return must("micromamba", create, { env: { ...process.env, CONDA_PKGS_DIRS: scratch } });
  }).catch(({ message }) => {
    throw new Error(
      `These tests need ${packages.join(", ")}. Install micromamba, or set ${variable} to a ${name} of your own. ${message}`,
    );
  });
  return join(prefix, "bin", name);
}

const PYTHON = [
  "python=3.13",
  "stripe=14.4.1",
  "boto3=1.43.107",
  "mcp=1.28.1",
  "slack-sdk=3.42.0",
  "opentelemetry-proto=1.45.1",
];

export const findPython = () => condaProgram("python", "PYTHON", PYTHON);
export const findGh = () => condaProgram("gh", "GH", ["gh=2.102.0"]);

/** Unpacks Debian's package and does not install it, which would start a service. From Debian 13 it has one of its own. */
async function unpackPromtool(folder, cwd) {
  for (const name of ["lists/partial", "cache"]) mkdirSync(join(cwd, name), { recursive: true });
  const apt = ["-o", `Dir::State::Lists=${cwd}/lists`, "-o", `Dir::Cache=${cwd}/cache`];
  await must("apt-get", [...apt, "-qq", "update"]);
  const hasOwn = await must("apt-cache", [...apt, "search", "--names-only", "^promtool$"]);
  await must("apt-get", [...apt, "-qq", "download", hasOwn ? "promtool" : "prometheus"], { cwd });
  await must("dpkg-deb", ["-x", readdirSync(cwd).find((file) => file.endsWith(".deb")), folder], { cwd });
}

/** Prometheus's promtool from PATH, or else Debian's. */
export async function findPromtool() {
  const paths = process.env.PATH.split(delimiter).map((folder) => join(folder, "promtool"));
  const own = paths.find((path) => existsSync(path));
  if (own) return own;
  const root = await installedOnce("promtool", unpackPromtool).catch(({ message }) => {
    throw new Error(`These tests need Prometheus's promtool on PATH. ${message}`);
  });
  return join(root, "usr", "bin", "promtool");
}
