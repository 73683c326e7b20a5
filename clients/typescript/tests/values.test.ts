import { type ExtensionArgs, getMintEncoder, TOKEN_2022_PROGRAM_ADDRESS } from "@solana-program/token-2022";
import { expect, test } from "@playwright/test";
import { lamports, type ReadonlyUint8Array } from "@solana/kit";
import {
  Chain,
  createKeyFileSigner,
  getPauseChangedEncoder,
  parseAddress,
  parseAmount,
  PROGRAM_EVENTS,
  TRANCHE_LOCK_PROGRAM_ADDRESS,
  ZERO_ADDRESS,
} from "@tranchelock/client";

import { encodeBase64 } from "../src/bytes.ts";
import { parseEvents } from "../src/history.ts";
import { decodeMintState } from "../src/token.ts";

function encodeMint(extensions: ExtensionArgs[]): ReadonlyUint8Array {
  const authorities = { mintAuthority: null, freezeAuthority: null };
  return getMintEncoder().encode({ ...authorities, supply: 0n, decimals: 6, isInitialized: true, extensions });
}

function decodeMintData(data: ReadonlyUint8Array) {
  const metadata = { address: ZERO_ADDRESS, executable: false, lamports: lamports(0n), space: BigInt(data.length) };
  return decodeMintState({ ...metadata, programAddress: TOKEN_2022_PROGRAM_ADDRESS, data });
}

test("parseAmount throws InvalidInput with the field name", () => {
  expect(() => parseAmount("deposit", "1,000", 6)).toThrow(
    expect.objectContaining({ code: "InvalidInput", field: "deposit" }),
  );
});

test("validation errors omit input that may be a secret", async () => {
  const secret = "5ecret".repeat(14);
  const withoutSecret = new RegExp(`^(?!.*${secret.slice(0, 6)})`);
  expect(() => parseAddress("agent", secret)).toThrow(withoutSecret);
  expect(() => new Chain(`ftp://127.0.0.1/${secret}`)).toThrow(withoutSecret);
  await expect(createKeyFileSigner(`[x${secret}]`)).rejects.toThrow(withoutSecret);
});

test("Chain accepts an http URL only with a loopback host", () => {
  expect(new Chain(" HTTP://LocalHost:8899 ").host).toBe("localhost:8899");
  for (const url of ["http://node.invalid", "http://127.0.0.1.invalid", "javascript:alert(1)"]) {
    expect(() => new Chain(url), url).toThrow(expect.objectContaining({ code: "InvalidInput" }));
  }
});

test("parseEvents decodes an event by its discriminator", () => {
  const fields = getPauseChangedEncoder().encode({ vault: ZERO_ADDRESS, paused: true });
  const data = encodeBase64(Uint8Array.from([...PROGRAM_EVENTS.PauseChanged.discriminator, ...fields]));
  const logs = [`Program ${TRANCHE_LOCK_PROGRAM_ADDRESS} invoke [1]`, `Program data: ${data}`];
  expect(parseEvents(logs, TRANCHE_LOCK_PROGRAM_ADDRESS)).toEqual([
    { name: "PauseChanged", vault: ZERO_ADDRESS, paused: true },
  ]);
});

test("decodeMintState reports the extensions that restrict a transfer", () => {
  const cases: [ExtensionArgs, string | undefined][] = [
    [{ __kind: "NonTransferable" }, "is non-transferable"],
    [{ __kind: "PausableConfig", authority: null, paused: true }, "is paused"],
    [{ __kind: "PausableConfig", authority: null, paused: false }, undefined],
    [
      { __kind: "TransferHook", authority: ZERO_ADDRESS, programId: TRANCHE_LOCK_PROGRAM_ADDRESS },
      "has a transfer hook",
    ],
    [{ __kind: "TransferHook", authority: ZERO_ADDRESS, programId: ZERO_ADDRESS }, undefined],
  ];
  for (const [extension, transferRestriction] of cases) {
    expect(decodeMintData(encodeMint([extension]))).toMatchObject({ decimals: 6, transferRestriction });
  }
});

test("decodeMintState skips an unknown extension and reads the next", () => {
  const data = new Uint8Array(
    encodeMint([{ __kind: "MintCloseAuthority", closeAuthority: ZERO_ADDRESS }, { __kind: "NonTransferable" }]),
  );
  const firstExtensionOffset = 166;
  expect(decodeMintData(data.with(firstExtensionOffset, 0xff))?.transferRestriction).toBe("is non-transferable");
});
