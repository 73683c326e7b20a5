import { readFileSync } from "node:fs";

import { type Address, getAddressEncoder } from "@solana/kit";
import {
  type Chain,
  computeSha256,
  createInputError,
  findProgramDataAddress,
  PROGRAM_DATA_HEADER_BYTES,
  splitIntoChunks,
} from "@tranchelock/client";

const ELF_MAGIC = Buffer.from("\x7fELF");

export interface Build {
  bytes: Buffer<ArrayBuffer>;
  hash: string;
}

/**
 * Reads the binary at `path` and checks that it embeds `program`. Anchor rejects every instruction if the embedded id
 * differs from the deployed address, which would lock every vault.
 */
export async function readBuild(path: string, program: Address): Promise<Build> {
  const bytes = readFileSync(path);
  if (!bytes.subarray(0, ELF_MAGIC.length).equals(ELF_MAGIC))
    throw createInputError("--binary", `${path} is not an ELF binary.`);
  // The compiler may split the id into 4-byte immediates.
  const words = splitIntoChunks([...getAddressEncoder().encode(program)], 4);
  if (!words.every((word) => bytes.includes(Buffer.from(word)))) {
    const hint = `Build it with: cargo xtask build-program --program-id ${program}`;
    throw createInputError("--binary", `${path} was not built for program ${program}. ${hint}`);
  }
  return { bytes, hash: await computeSha256(bytes) };
}

/** Fetches the deployed program bytes, including the trailing padding. */
export async function fetchDeployedBytes(chain: Chain): Promise<Buffer | undefined> {
  const [programData] = await chain.fetchAccounts([await findProgramDataAddress(chain.programAddress)]);
  return programData && Buffer.from(programData.data).subarray(PROGRAM_DATA_HEADER_BYTES);
}

/** Compares `deployed` with the build, allowing for the loader's zero padding. */
export function matchesBuild(deployed: Buffer | undefined, { bytes }: Build): boolean {
  return (
    !!deployed && deployed.subarray(0, bytes.length).equals(bytes) && !deployed.subarray(bytes.length).some(Boolean)
  );
}
