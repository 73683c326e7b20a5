import { useState } from "react";

const KEY_PREFIX = "tranchelock.v1.";

type StorageArea = "localStorage" | "sessionStorage";

function readStoredValue<T>(area: StorageArea, key: string): Partial<T> {
  try {
    return JSON.parse(window[area].getItem(KEY_PREFIX + key) ?? "{}") as Partial<T>;
  } catch {
    return {};
  }
}

/**
 * React state persisted in `area` under `key`, or only in memory if storage is unavailable. The setter merges `change`
 * into the value; without `change` it resets the value to the default.
 */
export function useStoredState<T extends object>(
  area: StorageArea,
  key: string,
  createDefault: () => T,
): [T, (change?: Partial<T>) => void] {
  const [value, setValue] = useState<T>(() => ({ ...createDefault(), ...readStoredValue<T>(area, key) }));
  const updateValue = (change?: Partial<T>) => {
    setValue((current) => (change ? { ...current, ...change } : createDefault()));
    try {
      if (change)
        window[area].setItem(KEY_PREFIX + key, JSON.stringify({ ...readStoredValue<T>(area, key), ...change }));
      else window[area].removeItem(KEY_PREFIX + key);
    } catch {
      // Storage is unavailable or full. The React state has still been updated.
    }
  };
  return [value, updateValue];
}
