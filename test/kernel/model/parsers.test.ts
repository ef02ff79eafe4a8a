import * as fc from "fast-check";
import { expect, test } from "vitest";
import { formatUnits, parseUnits } from "../../../src/kernel/model/action/amount.ts";
import { noDoubts, parseForm } from "../../../src/kernel/model/action/form.ts";
import { emptySeats, qualifies } from "../../../src/kernel/model/action/quorum.ts";
import { matchesPattern } from "../../../src/kernel/model/policy/pattern.ts";
import { parseRoute, RouteTable } from "../../../src/kernel/model/policy/routes.ts";
import { formatDuration, parseDuration } from "../../../src/kernel/model/time.ts";
import { mintApiKey, openApiKey } from "../../../src/kernel/model/token/api-key.ts";
import { forwardedPath } from "../../../src/kernel/protocols/http/path.ts";

const holds = (...parts) => fc.assert(fc.property(...parts), { seed: 3, numRuns: 1000 });
const textOf = (...units) => fc.string({ unit: fc.constantFrom(...units), maxLength: 8 });
const leaves = (value) => (typeof value === "object" ? Object.values(value).flatMap(leaves) : [value]);

test("a form loses no value, whatever its names", async () => {
  const name = textOf("a", "b", "[", "]", "[]", "[0]", "[1]", "[a]", "__proto__", "[constructor]");
  await holds(fc.array(fc.tuple(name, fc.string())), (fields) => {
    const { value } = parseForm(new URLSearchParams(fields).toString(), "It", noDoubts());
    expect(leaves(value).sort()).toEqual(fields.map(([, text]) => text).sort());
  });
});

test("a form past its limits is refused", () => {
  expect(parseForm("a=1&".repeat(10_001), "It", noDoubts()).refused).toBe("too_large");
  expect(parseForm(`a${"[a]".repeat(100_000)}=1`, "It", noDoubts()).refused).toBe("bad_request");
});

test("an amount survives being written and read", async () => {
  await holds(fc.bigInt(0n, 10n ** 48n - 1n), (units) => parseUnits(formatUnits(units)) === units);
  for (const text of ["9,000", "-5", "0100", "1e999999999", " 1", "", "0x10", "Infinity", ".5"])
    expect(parseUnits(text), text).toBeNull();
});

test("a duration survives being written and read", async () => {
  await holds(
    fc.integer({ min: 1, max: 999_999 }),
    fc.constantFrom(1, 1000, 60_000, 86_400_000),
    (count, unit) => parseDuration(formatDuration(count * unit)) === count * unit,
  );
});

test("a wildcard pattern agrees with the regular expression that it stands for", async () => {
  await holds(
    textOf("a", "b", "*"),
    textOf("a", "b"),
    (pattern, name) =>
      matchesPattern(pattern, name) === new RegExp(`^${pattern.replaceAll("*", ".*")}$`).test(name),
  );
});

test("a key opens to its claims, and not after any one character is changed", async () => {
  await holds(
    fc.stringMatching(/^[a-z][\w.@-]{0,20}$/),
    fc.nat(),
    fc.nat(),
    fc.constantFrom(..."0123456789abcdef_"),
    (principal, epoch, at, character) => {
      const key = mintApiKey("secret", { principal, epoch });
      const changed = key.slice(0, at % key.length) + character + key.slice((at % key.length) + 1);
      expect(openApiKey(["other", "secret"], changed)).toEqual(changed === key ? { principal, epoch } : null);
    },
  );
});

test("the route that wins does not depend on the order of the policy", async () => {
  const segments = fc.array(fc.constantFrom("a", "b", "{}"), { minLength: 1, maxLength: 3 });
  const pattern = fc
    .tuple(fc.constantFrom("GET", "*"), segments, fc.constantFrom("", "/{rest*}"))
    .map(
      ([method, parts, rest]) =>
        `${method} /${parts.map((part, index) => part.replace("{}", `{p${index}}`)).join("/")}${rest}`,
    );
  await holds(
    fc.uniqueArray(pattern),
    fc.array(fc.constantFrom("a", "b", "c"), { minLength: 1, maxLength: 4 }),
    (patterns, path) => {
      const winner = (list) => {
        const table = new RouteTable();
        for (const one of list) table.add(parseRoute(one, one));
        return table.match("GET", path)?.route.value;
      };
      expect(winner(patterns.toReversed())).toBe(winner(patterns));
    },
  );
});

test("an accepted path is forwarded as it was read, and stays below its upstream", async () => {
  const baseUrl = "https://pay.example/base";
  await holds(
    textOf("/", "a", ".", "..", "%2e", "%2F", "%5c", "\\", "%", ";", " ", "é", "\t", "%252e", "#", "@"),
    (text) => {
      const read = forwardedPath({ baseUrl }, { path: `/${text}`, query: "" });
      if (read.refused) return;
      expect(new URL(baseUrl + read.path).href).toBe(baseUrl + read.path);
      expect(decodeURIComponent(read.path)).toBe(decodeURIComponent(`/${text}`));
    },
  );
});

test("a quorum is met exactly when distinct people can fill every seat", async () => {
  const role = fc.constantFrom("a", "b", "c");
  const fills = ([seat, ...seats], people) =>
    !seat ||
    people.some(
      (one) =>
        qualifies(one, seat) &&
        fills(
          seats,
          people.filter((other) => other !== one),
        ),
    );
  await holds(
    fc.array(role, { maxLength: 4 }),
    fc.array(fc.uniqueArray(role), { maxLength: 4 }),
    (wanted, held) => {
      const seats = wanted.map((name) => ({ role: name, count: 1 }));
      const people = held.map((roles, id) => ({ person: { id: `person-${id}`, roles } }));
      return (emptySeats(seats, people).length === 0) === fills(seats, people);
    },
  );
});
