// Instructions and account layouts of the upgradeable loader. Its published client requires an older Kit version.
import { SYSTEM_PROGRAM_ADDRESS } from "@solana-program/system";
import {
  AccountRole,
  type Address,
  getU32Encoder,
  getU64Encoder,
  type Instruction,
  type ReadonlyUint8Array,
} from "@solana/kit";
import { UPGRADEABLE_LOADER } from "@tranchelock/client";

/** A buffer account's header: an enum tag and an optional authority. */
export const BUFFER_HEADER_BYTES = 37;
export const PROGRAM_ACCOUNT_BYTES = 36;

const RENT_SYSVAR = "SysvarRent111111111111111111111111111111111" as Address;
const CLOCK_SYSVAR = "SysvarC1ock11111111111111111111111111111111" as Address;
const INSTRUCTION_TAGS = { initializeBuffer: 0, write: 1, deploy: 2, upgrade: 3, setAuthority: 4, close: 5, extend: 6 };

const toReadonlyMeta = (address: Address) => ({ address, role: AccountRole.READONLY });
const toWritableMeta = (address: Address) => ({ address, role: AccountRole.WRITABLE });
const toSignerMeta = (address: Address) => ({ address, role: AccountRole.READONLY_SIGNER });
const toPayerMeta = (address: Address) => ({ address, role: AccountRole.WRITABLE_SIGNER });
const encodeU32 = (value: number) => getU32Encoder().encode(value);
const encodeU64 = (value: number) => getU64Encoder().encode(value);

function buildInstruction(
  tag: number,
  accounts: Instruction["accounts"],
  ...fields: ReadonlyUint8Array[]
): Instruction {
  const data = Uint8Array.from([encodeU32(tag), ...fields].flatMap((field) => [...field]));
  return { programAddress: UPGRADEABLE_LOADER, accounts, data };
}

/** The accounts of one deployment. `authority` is also the fee payer and receives the buffer's rent. */
export interface LoaderAccounts {
  program: Address;
  programData: Address;
  buffer: Address;
  authority: Address;
}

export const getInitializeBufferInstruction = ({ buffer, authority }: LoaderAccounts): Instruction =>
  buildInstruction(INSTRUCTION_TAGS.initializeBuffer, [toWritableMeta(buffer), toReadonlyMeta(authority)]);

export const getWriteInstruction = (
  { buffer, authority }: LoaderAccounts,
  offset: number,
  bytes: Uint8Array,
): Instruction =>
  buildInstruction(
    INSTRUCTION_TAGS.write,
    [toWritableMeta(buffer), toSignerMeta(authority)],
    encodeU32(offset),
    encodeU64(bytes.length),
    bytes,
  );

export function getDeployInstruction(
  { program, programData, buffer, authority }: LoaderAccounts,
  length: number,
): Instruction {
  const writableMetas = [programData, program, buffer].map(toWritableMeta);
  const readonlyMetas = [RENT_SYSVAR, CLOCK_SYSVAR, SYSTEM_PROGRAM_ADDRESS].map(toReadonlyMeta);
  return buildInstruction(
    INSTRUCTION_TAGS.deploy,
    [toPayerMeta(authority), ...writableMetas, ...readonlyMetas, toSignerMeta(authority)],
    encodeU64(length),
  );
}

export function getUpgradeInstruction({ program, programData, buffer, authority }: LoaderAccounts): Instruction {
  const writableMetas = [programData, program, buffer, authority].map(toWritableMeta);
  return buildInstruction(INSTRUCTION_TAGS.upgrade, [
    ...writableMetas,
    toReadonlyMeta(RENT_SYSVAR),
    toReadonlyMeta(CLOCK_SYSVAR),
    toSignerMeta(authority),
  ]);
}

export function getExtendInstruction({ program, programData, authority }: LoaderAccounts, bytes: number): Instruction {
  const accounts = [
    toWritableMeta(programData),
    toWritableMeta(program),
    toReadonlyMeta(SYSTEM_PROGRAM_ADDRESS),
    toPayerMeta(authority),
  ];
  return buildInstruction(INSTRUCTION_TAGS.extend, accounts, encodeU32(bytes));
}

export const getCloseBufferInstruction = ({ buffer, authority }: LoaderAccounts): Instruction =>
  buildInstruction(INSTRUCTION_TAGS.close, [
    toWritableMeta(buffer),
    toWritableMeta(authority),
    toSignerMeta(authority),
  ]);

export const getRemoveAuthorityInstruction = (programData: Address, authority: Address): Instruction =>
  buildInstruction(INSTRUCTION_TAGS.setAuthority, [toWritableMeta(programData), toSignerMeta(authority)]);
