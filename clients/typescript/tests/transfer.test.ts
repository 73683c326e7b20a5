import { getAssignInstruction, getTransferSolInstruction } from "@solana-program/system";
import { expect } from "@playwright/test";
import { type Address, createNoopSigner, getBase64EncodedWireTransaction, type Instruction } from "@solana/kit";
import {
  buildTransaction,
  decodeBase64,
  decodeTransfer,
  encodeBase64,
  executePlan,
  planTransfer,
  type Transfer,
} from "@tranchelock/client";

import { buildDeskTransfer } from "../../../app/local/desk.ts";
import { test } from "../../../app/local/fixtures.ts";
import { generateAddress } from "../../../app/local/mocks.ts";
import { createToken, TRANSFER_FEE } from "../../../app/local/tokens.ts";

/** Returns the fields of `transfer` that the review displays. */
const getDecodedFields = (transfer: Transfer) => ({ ...transfer, transaction: undefined });

test("decodeTransfer rejects anything but a single transfer", async () => {
  const [source, destination] = [createNoopSigner(generateAddress()), generateAddress()];
  const transfer = getTransferSolInstruction({ source, destination, amount: 1n });
  const encodeTransaction = (instructions: Instruction[], payer: Address = source.address) =>
    getBase64EncodedWireTransaction(buildTransaction(payer, instructions));
  expect(await decodeTransfer(encodeTransaction([transfer]))).toMatchObject({ recipient: destination, amount: 1n });

  const invalidTransactions = [
    encodeTransaction([
      getTransferSolInstruction({ source, destination: generateAddress(), amount: 10n ** 9n }),
      transfer,
    ]),
    encodeTransaction([getAssignInstruction({ account: source, programAddress: destination }), transfer]),
    encodeTransaction([{ programAddress: generateAddress() }, transfer]),
    encodeTransaction([{ ...transfer, programAddress: generateAddress() }]),
    encodeTransaction([transfer], generateAddress()),
    encodeBase64(Uint8Array.from([...decodeBase64(encodeTransaction([transfer])), 0])),
  ];
  for (const bytes of invalidTransactions)
    await expect(decodeTransfer(bytes)).rejects.toMatchObject({ code: "NotAPlainTransfer" });
  await expect(decodeTransfer("pay Bob!")).rejects.toMatchObject({ code: "NotBase64" });
});

test("modifying any byte of a desk transfer changes or invalidates its decoded fields", async ({ localnet }) => {
  const [sender, recipient] = await Promise.all([localnet.createFundedKey(), localnet.createKey()]);
  const extraArgs = ["--mint", localnet.mint, "--memo", "invoice 7", "--reference", generateAddress()];
  const base64 = await buildDeskTransfer(localnet, sender, recipient.address, {
    amount: "2.5",
    extraArgs,
    useDurableNonce: true,
  });
  const original = getDecodedFields(
    await decodeTransfer(`{ "unsigned_transaction_base64": "${base64.replace(/.{76}/g, "$&\r\n")}" }`),
  );
  expect(original).toMatchObject({ recipient: recipient.address, amount: 2_500_000n, memo: "invoice 7" });

  const bytes = decodeBase64(base64);
  for (const [index, byte] of bytes.entries()) {
    const altered = await decodeTransfer(encodeBase64(bytes.with(index, byte ^ 1))).then(
      getDecodedFields,
      () => undefined,
    );
    expect.soft(altered, `byte ${index}`).not.toEqual(original);
  }
});

test("a durable nonce transfer executes once and only unmodified", async ({ localnet, token, fetchWalletBalance }) => {
  const [{ chain }, sender, { address }] = [localnet, await localnet.createFundedKey(), await localnet.createKey()];
  const options = { amount: "2.5", extraArgs: ["--mint", localnet.mint], useDurableNonce: true };
  const transfer = await decodeTransfer(await buildDeskTransfer(localnet, sender, address, options));
  const plan = await planTransfer(chain, transfer);

  const tamperingSigner = {
    ...sender,
    signTransaction: () => sender.signTransaction(buildTransaction(sender.address, [])),
  };
  await expect(executePlan(chain, plan, tamperingSigner)).rejects.toMatchObject({ code: "TransactionChanged" });
  await executePlan(chain, plan, sender);
  await expect(planTransfer(chain, transfer)).rejects.toMatchObject({ code: "Expired" });
  expect(await fetchWalletBalance(address, token)).toBe(2_500_000n);
});

test("planTransfer rejects a transfer that omits the mint's fee", async ({ localnet }) => {
  const [sender, { address: recipient }] = [await localnet.createFundedKey(), await localnet.createKey()];
  const { mint } = (await createToken(localnet, sender, { extension: TRANSFER_FEE })).token;
  const base64 = await buildDeskTransfer(localnet, sender, recipient, {
    amount: "1",
    extraArgs: ["--mint", mint],
    mint,
    useDurableNonce: true,
  });
  const transfer = await decodeTransfer(base64);
  expect(transfer.fee).toBe(0n);
  await expect(planTransfer(localnet.chain, { ...transfer, fee: undefined })).rejects.toMatchObject({
    code: "MintMismatch",
  });
});
