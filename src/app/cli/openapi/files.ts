import { existsSync, realpathSync, statSync } from "node:fs";
import { dirname, isAbsolute, relative, resolve, sep } from "node:path";
import { unescape as unescapeUrl } from "node:querystring";
import { parse } from "yaml";
import { getMember, isJsonObject, type Json } from "../../../kernel/model/json/value.ts";
import { errorMessage, quoted } from "../../../kernel/model/text.ts";
import { Failure, wrongUse } from "../failure.ts";
import { readText } from "../files.ts";

function parseFile(path: string): Json {
  const text = readText(path);
  try {
    // JSON is YAML too, but a document of 13 MB takes the YAML parser far longer.
    return /^\s*\{\s*"/.test(text) ? JSON.parse(text) : parse(text, { merge: true, maxAliasCount: 10_000 });
  } catch (error) {
    throw new Failure(`${path} is not JSON or YAML: ${errorMessage(error).replace(/:?\n.*/s, "")}`);
  }
}

function memberAt(root: Json, pointer: string): Json | undefined {
  if (pointer !== "" && !pointer.startsWith("/")) return undefined;
  return pointer
    .split("/")
    .slice(1)
    .map((key) => unescapeUrl(key).replaceAll("~1", "/").replaceAll("~0", "~"))
    .reduce<Json | undefined>((parent, key) => {
      if (Array.isArray(parent)) return parent[Number(key)];
      return isJsonObject(parent) ? getMember(parent, key) : undefined;
    }, root);
}

/**
 * The files of one description, each read when a reference first leads to it. A description may be a stranger's,
 * and its text ends up in a policy, so it can reach neither the network nor the rest of the disk.
 */
export class DescriptionFiles {
  readonly main: Json;
  /** Says of each reference that could not be followed why not. */
  readonly problems = new Set<string>();
  readonly #folder: string;
  readonly #files: { path: string; content: Json }[] = [];

  /** `folder` holds all that may be read. By default it is the description's own. */
  constructor(path: string, folder?: string) {
    if (folder !== undefined && !statSync(folder, { throwIfNoEntry: false })?.isDirectory())
      throw wrongUse(`--root ${folder} is not a folder.`);
    this.main = this.#add(resolve(path), parseFile(path));
    this.#folder = resolve(folder ?? dirname(path));
  }

  /** What a `$ref` in one of the files refers to. */
  follow(numbered: string): Json | undefined {
    const [, number, reference = "", file = "", pointer = ""] =
      /^(\d+) (([^#]*)#?(.*))$/s.exec(numbered) ?? [];
    const from = this.#files[Number(number)];
    if (!from) return undefined;
    const found = file === "" ? from : this.#open(from.path, file);
    const target = typeof found === "string" ? undefined : memberAt(found.content, pointer);
    const why = typeof found === "string" ? found : "it leads nowhere";
    if (target === undefined)
      this.problems.add(`Could not follow the reference ${quoted(reference)}: ${why}.`);
    return target;
  }

  /** The file, or why it is not read. */
  #open(from: string, file: string): { content: Json } | string {
    if (/^([a-z][a-z\d+.-]*:|[/\\]{2})/i.test(unescapeUrl(file)))
      return "nothing is fetched. Save it beside the description, and refer to it there";
    const path = resolve(dirname(from), unescapeUrl(file));
    const known = this.#files.find((one) => one.path === path);
    if (known) return known;
    const problem =
      whyBarred(this.#folder, path) ??
      (existsSync(path)
        ? whyBarred(realpathSync(this.#folder), realpathSync(path))
        : "there is no such file");
    if (problem) return problem;
    return statSync(path).isFile() ? { content: this.#add(path, parseFile(path)) } : "it is not a file";
  }

  /** Puts the file's number before each of its references, which then mean the same wherever they are copied to. */
  #add(path: string, content: Json): Json {
    const number = this.#files.push({ path, content }) - 1;
    // A set, since a YAML alias can put one object in several places, or inside itself.
    const values = new Set([content]);
    for (const value of values) {
      if (isJsonObject(value) && typeof value.$ref === "string") value.$ref = `${number} ${value.$ref}`;
      for (const member of Object.values(value ?? {})) if (typeof member === "object") values.add(member);
    }
    return content;
  }
}

function whyBarred(folder: string, path: string): string | null {
  const steps = relative(folder, path).split(sep);
  if (steps[0] === ".." || isAbsolute(steps.join(sep)))
    return "it is outside the description's folder. Name a folder that holds both with --root";
  if (steps.some((step) => step.startsWith("."))) return "hidden files are not read";
  return /\.(json|ya?ml)$/i.test(path) ? null : "only .json, .yaml and .yml files are read";
}
