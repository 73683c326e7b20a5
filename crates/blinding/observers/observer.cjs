// Records what the blinded tests observe, as plain data. It shares a process with the work, so nothing here is trusted.

module.exports = function createObserver() {
  const { openSync, writeSync } = process.getBuiltinModule("fs");
  const { types } = process.getBuiltinModule("util");
  const contexts = new (process.getBuiltinModule("async_hooks").AsyncLocalStorage)();
  const { stringify } = JSON;
  const output = openSync(`OUTPUT_DIRECTORY/${process.pid}`, "a");
  const MAX_DEPTH = 24;
  const MAX_VALUE_COUNT = 500_000;
  const OPAQUE = {};
  const startCounts = new Map();

  class Encoded {
    constructor(json) {
      this.json = json;
    }
  }

  const isObject = (value) => Object(value) === value;
  const isError = (value) => types.isNativeError(value) || value instanceof Error;

  /** Converts a value to the judge's JSON. `extraKeys` are read even if they are inherited or not enumerable. */
  function encode(root, { extraKeys = [], isSnapshot = false } = {}) {
    const ancestors = new Set();
    // Cyclic objects equal no constant, and revisiting them would take exponential time.
    const cyclicObjects = new Set();
    let valueCount = 0;

    function encodeObject(value) {
      if (types.isBoxedPrimitive(value)) return encodeValue(value.valueOf());
      if (isSnapshot && typeof value.toJSON === "function") return encodeValue(value.toJSON());
      if (Array.isArray(value) || types.isTypedArray(value)) return Array.from(value, encodeValue);
      if (types.isSet(value)) return { set: Array.from(value, encodeValue) };
      if (types.isMap(value)) return { map: Array.from(value, (entry) => entry.map(encodeValue)) };
      const keys = new Set([...Object.keys(value), ...extraKeys.filter((key) => key in value)]);
      if (isError(value)) keys.add("message");
      return { map: Array.from(keys, (key) => [key.toWellFormed(), encodeProperty(value, key)]) };
    }

    function encodeProperty(object, key) {
      try {
        return encodeValue(object[key]);
      } catch {
        return OPAQUE;
      }
    }

    function encodeValue(value) {
      if (++valueCount > MAX_VALUE_COUNT || typeof value === "symbol") return OPAQUE;
      if (typeof value === "string") return (isSnapshot ? value.replace(/\r\n?/g, "\n") : value).toWellFormed();
      if (Object.is(value, -0)) return { number: "-0.0" };
      if (typeof value === "number" || typeof value === "bigint") return { number: String(value) };
      if (!isObject(value)) return value === undefined ? { undefined: true } : value;
      if (value instanceof Encoded) return value.json;
      if (ancestors.has(value)) ancestors.forEach((ancestor) => cyclicObjects.add(ancestor));
      if (cyclicObjects.has(value) || ancestors.size >= MAX_DEPTH) return OPAQUE;
      ancestors.add(value);
      try {
        return encodeObject(value);
      } catch {
        return OPAQUE;
      } finally {
        ancestors.delete(value);
      }
    }

    return new Encoded(encodeValue(root));
  }

  function describeError(error) {
    const text = isObject(error) && !error.toString ? "" : String(error);
    const fields = { message: text };
    for (let owner = error; isObject(owner) && Object.getPrototypeOf(owner); owner = Object.getPrototypeOf(owner)) {
      for (const key of Object.getOwnPropertyNames(owner).filter((key) => key !== "stack")) {
        Object.defineProperty(fields, key, { get: () => error[key], enumerable: true, configurable: true });
      }
    }
    return encode(Object.defineProperty(fields, "toString", { value: text, enumerable: true }));
  }

  function observe(label, values) {
    writeSync(output, `${contexts.getStore() ?? ""}\t${label}\t${stringify(encode(values).json)}\n`);
    return false;
  }

  function createContext(parent, label) {
    const path = `${parent}/${label}`;
    const count = startCounts.get(path) ?? 0;
    startCounts.set(path, count + 1);
    return count === 0 ? path : `${path}#${String(count).padStart(2, "0")}`;
  }

  return {
    observe,

    follow(label, condition) {
      observe(label, [Boolean(condition)]);
      return condition;
    },

    async settle(label, [subject, ...others]) {
      let outcome;
      try {
        outcome = { resolved: await (typeof subject === "function" ? subject() : subject) };
      } catch (error) {
        outcome = { rejected: error, thrown: describeError(error) };
      }
      observe(label, [outcome, ...others]);
    },

    /** Runs a test's function in a context of its own, or in one for each row of its table. */
    wrap(label, hasTable, test) {
      if (typeof test !== "function") return test;
      const parent = contexts.getStore() ?? "";
      const context = hasTable ? undefined : createContext(parent, label);
      function runInContext(...parameters) {
        return contexts.run(context ?? createContext(parent, label), () => test.apply(this, parameters));
      }
      // Frameworks inspect `length` and `toString` to decide whether to pass a callback or fixtures.
      return Object.defineProperties(runInContext, {
        length: { value: test.length },
        toString: { value: () => test.toString() },
      });
    },

    catchError(action) {
      try {
        action();
        return null;
      } catch (error) {
        return describeError(error);
      }
    },

    toPrimitive(value) {
      try {
        return isObject(value) ? value + "" : value;
      } catch {
        return new Encoded(OPAQUE);
      }
    },

    getIdentity: (value) => (isObject(value) ? new Encoded(OPAQUE) : value),
    toList: (value) => (isObject(value) ? Array.from(value) : value),
    getLength: (value) => value?.length ?? value?.size,
    getProperty: (value, path) => value?.[path] ?? path.split(".").reduce((object, key) => object?.[key], value),
    includeProperties: (value, extraKeys) => encode(value, { extraKeys }),
    encodeSnapshot: (value) => encode(value, { isSnapshot: true }),
    listCalls: (mock) => mock.mock.calls,
    countCalls: (mock) => mock.mock.calls.length,
    getLastCall: (mock) => mock.mock.calls.at(-1),
  };
};
