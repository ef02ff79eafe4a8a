import {
  type CelEnv,
  CelScalar,
  type CelValue,
  celEnv,
  celFunc,
  celType,
  isCelList,
  isCelMap,
  isCelType,
  isCelUint,
} from "@bufbuild/cel";
import { strings } from "@bufbuild/cel/ext";
import { equals as messagesEqual } from "@bufbuild/protobuf";
import { isReflectMessage } from "@bufbuild/protobuf/reflect";
import { quoted } from "../../text.ts";

export const MAX_RULE_STEPS = 20_000;
/** Comparing two values costs about a fiftieth of a turn of a comprehension. */
const COMPARISON_STEPS = 1 / 50;

/** What the running expression has used and met. Evaluation is synchronous, so one record serves all. */
export const meter = { steps: 0, missingKeys: new Set<string>() };

const { BOOL, DOUBLE, DYN, INT } = CelScalar;

function numeric(value: CelValue): bigint | number | null {
  if (isCelUint(value)) return value.value;
  return typeof value === "bigint" || typeof value === "number" ? value : null;
}

/** CEL calls unlike types unequal, so `force == true` would quietly miss the form value "true". */
function strictlyEqual(left: CelValue, right: CelValue): boolean {
  meter.steps += COMPARISON_STEPS;
  if (left === null || right === null) return left === right;
  const [a, b] = [numeric(left), numeric(right)];
  if (a !== null && b !== null) return a <= b && a >= b;
  if (isCelType(left) && isCelType(right)) return left.name === right.name;
  if (typeof left === typeof right && typeof left !== "object") return left === right;
  if (isCelList(left) && isCelList(right)) {
    return (
      left.size === right.size &&
      [...left].every((item, index) => strictlyEqual(item, right.get(index) ?? null))
    );
  }
  if (isCelMap(left) && isCelMap(right)) {
    return (
      left.size === right.size &&
      [...left].every(([key, item]) => has(right, key) && strictlyEqual(item, member(right, key)))
    );
  }
  if (isReflectMessage(left) && isReflectMessage(right, left.desc))
    return messagesEqual(left.desc, left.message, right.message);
  if (left instanceof Uint8Array && right instanceof Uint8Array) return left.join() === right.join();
  throw new TypeError(
    `cannot compare ${celType(left).name} with ${celType(right).name}; declare the type under fields`,
  );
}

function lookUp(container: CelValue, key: CelValue): CelValue | undefined {
  if (container === null) return undefined;
  if (isCelList(container) && typeof key === "bigint") return container.get(Number(key));
  if (isCelMap(container) && (typeof key !== "object" || isCelUint(key))) return container.get(key);
  throw new TypeError(`cannot look up a ${celType(key).name} in a ${celType(container).name}`);
}

/** True for a key whose value is null, which the library's own test calls absent. */
function has(container: CelValue, key: CelValue): boolean {
  return lookUp(container, key) !== undefined;
}

function member(container: CelValue, key: CelValue): CelValue {
  const value = lookUp(container, key);
  if (value !== undefined) return value;
  const message = `there is no ${quoted(String(key))}; test for it with has() first`;
  meter.missingKeys.add(message);
  throw new RangeError(message);
}

function contains(item: CelValue, container: CelValue): boolean {
  if (!isCelList(container)) return has(container, item);
  for (const element of container) if (strictlyEqual(item, element)) return true;
  return false;
}

// JSON has one kind of number, so `body.price * 2` must not depend on whether the price is whole.
const ARITHMETIC: Record<string, (left: number, right: number) => number> = {
  "_+_": (left, right) => left + right,
  "_-_": (left, right) => left - right,
  "_*_": (left, right) => left * right,
  "_/_": (left, right) => left / right,
};

export const environment: CelEnv = celEnv({
  funcs: [
    ...strings,
    celFunc("_==_", [DYN, DYN], BOOL, strictlyEqual),
    celFunc("_!=_", [DYN, DYN], BOOL, (left, right) => !strictlyEqual(left, right)),
    celFunc("@contains", [DYN, DYN], BOOL, contains),
    celFunc("@member", [DYN, DYN], DYN, member),
    celFunc("@has", [DYN, DYN], BOOL, has),
    celFunc("@step", [BOOL], BOOL, (goesOn) => ++meter.steps <= MAX_RULE_STEPS && goesOn),
    ...Object.entries(ARITHMETIC).flatMap(([name, apply]) => [
      celFunc(name, [INT, DOUBLE], DOUBLE, (left, right) => apply(Number(left), right)),
      celFunc(name, [DOUBLE, INT], DOUBLE, (left, right) => apply(left, Number(right))),
    ]),
  ],
});
