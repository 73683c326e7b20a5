import { readFileSync } from "node:fs";

import { expect } from "@playwright/test";
import type { Signature } from "@solana/kit";
import { Chain, encodeUtf8, Oracle, type SignedStatement } from "@tranchelock/client";

import { test } from "../../../app/local/fixtures.ts";
import { generateAddress, withMockServer } from "../../../app/local/mocks.ts";

const NOT_TRUSTED = { code: "OracleNotTrusted" };

test("Oracle.connect rejects a wrong key, a wrong program, a replay and a bad signature", async ({
  localnet: { chain, url },
  oracle,
}) => {
  await expect(Oracle.connect(chain, oracle.url, generateAddress())).rejects.toMatchObject(NOT_TRUSTED);
  await expect(Oracle.connect(new Chain(url, generateAddress()), oracle.url)).rejects.toMatchObject({
    code: "WrongNetwork",
  });

  const replayIdentity = () => fetch(`${oracle.url}/v1/identity?challenge=${"00".repeat(32)}`);
  const tamperWithIdentity = async (path: string) => {
    const signed = (await (await fetch(oracle.url + path)).json()) as SignedStatement;
    return Response.json({ ...signed, statement: `${signed.statement} ` });
  };
  for (const handleRequest of [replayIdentity, tamperWithIdentity]) {
    await withMockServer(handleRequest, (host) =>
      expect(Oracle.connect(chain, host, oracle.address)).rejects.toMatchObject(NOT_TRUSTED),
    );
  }
});

test("the oracle client rejects a mismatched report or submission hash", async ({ localnet, oracle, suites }) => {
  const sponsor = await localnet.createKey();
  const { spec_hash: storedHash } = await oracle.uploadSuite(sponsor, readFileSync(suites[0]));
  const requestedHash = "11".repeat(32);
  const substituteResponse = async (path: string) =>
    path.startsWith("/v1/work/")
      ? new Response("other work")
      : fetch(oracle.url + path.replace(requestedHash, storedHash));

  await withMockServer(substituteResponse, async (host) => {
    const maliciousOracle = await Oracle.connect(localnet.chain, host);
    await expect(maliciousOracle.fetchReport(sponsor.address, requestedHash)).rejects.toMatchObject(NOT_TRUSTED);
    const releaseFields = {
      vault: generateAddress(),
      nonce: 1n,
      milestoneIdx: 0,
      amount: 1n,
      submissionHash: new Uint8Array(32),
    };
    const release = { ...releaseFields, name: "TrancheReleased", signature: "1" as Signature } as const;
    await expect(maliciousOracle.collectWork(sponsor, release)).rejects.toMatchObject({ code: "HashMismatch" });
  });
});

test("uploadSuite rejects a file that is not a tar archive", async ({ localnet, oracle }) => {
  await expect(oracle.uploadSuite(await localnet.createKey(), encodeUtf8("not a tar"))).rejects.toMatchObject({
    code: "SuiteRefused",
  });
});

test("Oracle.connect rejects an oversized or non-object response", async ({ localnet: { chain } }) => {
  for (const [body, expectedMessage] of [
    [`${" ".repeat(2 ** 20)}{}`, "larger than 1 MiB"],
    ["null", "not a JSON object"],
  ] as const) {
    await withMockServer(
      () => Promise.resolve(new Response(body)),
      (host) => expect.soft(Oracle.connect(chain, host)).rejects.toThrow(expectedMessage),
    );
  }
});
