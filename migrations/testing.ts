// Utilities shared by the tests in this directory.
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";

import { expect } from "@playwright/test";
import { type Address, getAddressEncoder } from "@solana/kit";
import { TRANCHE_LOCK_PROGRAM_ADDRESS } from "@tranchelock/client";

import type { Localnet } from "../app/local/localnet.ts";
import { REPOSITORY_ROOT, startScript } from "../app/local/processes.ts";

export const COMMITTED_BINARY_PATH = join(REPOSITORY_ROOT, "programs/tranche-lock/dist/tranche_lock.so");

export function replaceBytes(binary: Buffer, pattern: Buffer, replacement: Buffer): void {
  for (let offset = binary.indexOf(pattern); offset >= 0; offset = binary.indexOf(pattern, offset + 1))
    replacement.copy(binary, offset);
}

/**
 * Returns the committed binary with its program id replaced by `program`, which avoids a rebuild. The id is embedded
 * both as 32 contiguous bytes and as four 64-bit immediates, each split across two sBPF instruction slots.
 */
export function patchProgramId(program: Address): Buffer<ArrayBuffer> {
  const getIdEncodings = (id: Address) => {
    const bytes = Buffer.from(getAddressEncoder().encode(id));
    const splitImmediate = (offset: number) =>
      Buffer.concat([bytes.subarray(offset, offset + 4), Buffer.alloc(4), bytes.subarray(offset + 4, offset + 8)]);
    return [bytes, ...[0, 8, 16, 24].map(splitImmediate)];
  };
  const [binary, replacements] = [readFileSync(COMMITTED_BINARY_PATH), getIdEncodings(program)];
  for (const [index, pattern] of getIdEncodings(TRANCHE_LOCK_PROGRAM_ADDRESS).entries()) {
    replaceBytes(binary, pattern, replacements[index] ?? pattern);
  }
  return binary;
}

export async function runMigrate(...args: string[]): Promise<Record<string, unknown>> {
  const { status, stdout, stderr } = await startScript("migrations/deploy.ts", ...args, "--json").completion;
  expect(stdout, stderr).not.toBe("");
  const { error, ...result } = JSON.parse(stdout) as { error?: object };
  return { status, ...result, ...error };
}

export function writeBinary({ processes }: Localnet, bytes: Buffer): string {
  const path = join(processes.directory, `${crypto.randomUUID()}.so`);
  writeFileSync(path, bytes);
  return path;
}
