import {
  type Address,
  getAddressDecoder,
  getAddressEncoder,
  getOptionDecoder,
  getProgramDerivedAddress,
  unwrapOption,
} from "@solana/kit";

import { decodeBase64 } from "./bytes.ts";
import type { Chain } from "./chain.ts";
import { Failure } from "./failure.ts";

export const UPGRADEABLE_LOADER = "BPFLoaderUpgradeab1e11111111111111111111111" as Address;
const IMMUTABLE_LOADER = "BPFLoader2111111111111111111111111111111111" as Address;

/** The ProgramData account's header: an enum tag, the deployment slot and an optional upgrade authority. */
export const PROGRAM_DATA_HEADER_BYTES = 45;
const AUTHORITY_OFFSET = 12;

export interface Deployment {
  upgradeable: boolean;
  /** Null if the program is immutable, or is owned by a loader whose account layout this client does not decode. */
  authority: Address | null;
}

export async function findProgramDataAddress(program: Address): Promise<Address> {
  const seeds = [getAddressEncoder().encode(program)];
  return (await getProgramDerivedAddress({ programAddress: UPGRADEABLE_LOADER, seeds }))[0];
}

/** Fetches whether the program is upgradeable, and its upgrade authority. */
export async function fetchDeployment(chain: Chain): Promise<Deployment> {
  const addresses = [chain.programAddress, await findProgramDataAddress(chain.programAddress)];
  const options = { encoding: "base64", dataSlice: { offset: 0, length: PROGRAM_DATA_HEADER_BYTES } } as const;
  const [program, data] = (await chain.rpc.getMultipleAccounts(addresses, options).send()).value;
  if (program?.executable && program.owner !== UPGRADEABLE_LOADER) {
    return { upgradeable: program.owner !== IMMUTABLE_LOADER, authority: null };
  }
  if (!program?.executable || data?.owner !== UPGRADEABLE_LOADER) {
    const { cluster } = await chain.fetchNetwork();
    const message = `Program ${chain.programAddress} is not deployed on ${cluster}. Check the RPC URL and the program id.`;
    throw new Failure("ProgramNotDeployed", message);
  }
  const header = decodeBase64(data.data[0]);
  const authority = unwrapOption(getOptionDecoder(getAddressDecoder()).decode(header, AUTHORITY_OFFSET));
  return { upgradeable: authority !== null, authority };
}

export function describeDeployment({ upgradeable, authority }: Deployment): string {
  if (!upgradeable) return "The program can no longer be upgraded.";
  return `The program can still be upgraded by ${authority ?? "an unknown authority"}, who could take the funds of every vault.`;
}
