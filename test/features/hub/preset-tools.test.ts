import { globSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { PRESET_ARGUMENTS, presetTool } from "../../../src/features/hub/preset-tools.ts";
import { PRESETS } from "../../../src/kernel/model/policy/presets/index.ts";

const MODULES = join(import.meta.dirname, "../../../node_modules");
const source = (pattern) =>
  globSync(pattern, { cwd: MODULES })
    .map((path) => readFileSync(join(MODULES, path), "utf8"))
    .join("\n");
const argumentsOf = (preset) =>
  Object.keys(PRESET_ARGUMENTS[preset]).flatMap((key) => {
    const operation = PRESETS[preset].operations[key];
    return presetTool(preset, key, operation).arguments.map((one) => ({
      ...one,
      key,
      match: operation.match,
    }));
  });

test("GitHub's arguments are as its description has them", () => {
  const { paths, components } = JSON.parse(source("@octokit/openapi/generated/api.github.com.json"));
  const shape = (path) => path.replace("/{kind}", "/issues").replace(/\{.*?\}/g, "{}");
  const choices = (schema) => [schema, ...(schema.oneOf ?? [])];
  for (const { key, match, name, schema, isRequired } of argumentsOf("github")) {
    const [method, path] = match.split(" ");
    const [, item] = Object.entries(paths).find(([one]) => shape(one) === shape(path));
    const { parameters, requestBody } = item[method.toLowerCase()];
    const parameter = parameters
      .map((one) => components.parameters[one.$ref?.split("/").at(-1)] ?? one)
      .find((one) => one.in === "query" && one.name === name);
    const body =
      requestBody && choices(requestBody.content["application/json"].schema).find((one) => one.properties);
    const published = method === "GET" ? parameter.schema : body.properties[name];
    expect(
      [
        choices(published).map(({ type }) => type),
        Boolean(parameter?.required || body?.required?.includes(name)),
      ],
      `${key} ${name}`,
    ).toEqual([expect.arrayContaining([schema.type]), isRequired]);
  }
});

test("Stripe's arguments are those of its SDK's methods", () => {
  const capital = (word) => word[0].toUpperCase() + word.slice(1);
  for (const { key, name, isRequired } of argumentsOf("stripe")) {
    const [resource, method] = key.split(".").map(capital);
    const declared = new RegExp(
      `\\n( *)(?:export )?interface ${resource.slice(0, -1)}${method}Params \\{\\n.*?\\n\\1\\}`,
      "s",
    );
    const [parameters] = declared.exec(source(`stripe/esm/resources/${resource}.d.ts`));
    expect(parameters.includes(` ${name}${isRequired ? "" : "?"}:`), `${key} ${name}`).toBe(true);
  }
});

test.each([
  ["slack", "@slack/web-api/dist/types/request/*.d.ts"],
  ["resend", "resend/dist/index.mjs"],
  ["openai", "openai/resources/{responses/responses,embeddings,moderations,images}.d.ts"],
])("%s's SDK knows the name of each argument", (preset, files) => {
  const text = source(files);
  expect(argumentsOf(preset).filter(({ name }) => !new RegExp(`\\s${name}\\??:`).test(text))).toEqual([]);
});

test("an operation that the policy has moved to another route is not described as the preset's", () => {
  expect(presetTool("github", "issues.create", { match: "POST /tickets" })).toEqual({ arguments: [] });
});
