import { type Address, isAddress } from "@solana/kit";
import { type Chain, type Cluster, fetchSpendBalances, fetchVault } from "@tranchelock/client";

import { SpendVaultView } from "../spend/SpendVaultView.tsx";
import { CLUSTER_NAMES, POLL_INTERVAL_MS, useChainQuery, useNetwork } from "../state/queries.ts";
import { TrancheVaultView } from "../tranche/TrancheVaultView.tsx";
import { PageHeading } from "../ui/Layout.tsx";
import { ErrorNotice, LoadingIndicator, Notice } from "../ui/Notice.tsx";
import { ClosedVault } from "./ClosedVault.tsx";

async function fetchVaultWithBalance(chain: Chain, address: Address) {
  const vault = await fetchVault(chain, address);
  const [balance = 0n] = vault?.kind === "spend" ? await fetchSpendBalances(chain, [vault]) : [];
  return { vault, balance };
}

function Vault({ address }: { address: Address }) {
  const { data, error } = useChainQuery(["vault", address], (chain) => fetchVaultWithBalance(chain, address), {
    intervalMs: POLL_INTERVAL_MS,
  });
  const errorNotice = !useNetwork().isError && <ErrorNotice error={error} />;
  if (!data) return error ? errorNotice : <LoadingIndicator>Reading the vault</LoadingIndicator>;
  const { vault, balance } = data;
  return (
    <>
      {errorNotice}
      {vault?.kind === "tranche" && <TrancheVaultView vault={vault} />}
      {vault?.kind === "spend" && <SpendVaultView vault={vault} balance={balance} />}
      {!vault && <ClosedVault address={address} />}
    </>
  );
}

export function VaultPage({ address, cluster: linkCluster }: { address: string; cluster?: string }) {
  const currentCluster = useNetwork().data?.cluster;
  if (!isAddress(address)) return <PageHeading title="Invalid vault address" hasBackLink />;
  if (!currentCluster) return <LoadingIndicator>Waiting for the node</LoadingIndicator>;
  if (!linkCluster || linkCluster === currentCluster) return <Vault address={address} />;
  const name = Object.hasOwn(CLUSTER_NAMES, linkCluster) ? CLUSTER_NAMES[linkCluster as Cluster] : "another network";
  return (
    <>
      <PageHeading title="Wrong network" hasBackLink />
      <Notice variant="warning">
        This link is to a vault on {name}, and you are on {CLUSTER_NAMES[currentCluster]}. Select an RPC node with the
        network button above.
      </Notice>
    </>
  );
}
