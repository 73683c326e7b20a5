import type { Address } from "@solana/kit";
import type { VaultEvent } from "@tranchelock/client";

import { useHistory } from "../state/queries.ts";
import { useWallet } from "../state/wallet.tsx";
import { DownloadWork, OracleConnectionStatus, useVaultOracle } from "../tranche/VaultOracle.tsx";
import { Card, PageHeading } from "../ui/Layout.tsx";
import { Notice } from "../ui/Notice.tsx";
import { History } from "./History.tsx";

type CreationEvent = Extract<VaultEvent, { name: "VaultInitialized" }>;

/** Offers downloads, because an oracle retains paid submissions for a period after the vault is closed. */
function PaidWork({ creation, events }: { creation: CreationEvent; events: VaultEvent[] }) {
  const connection = useVaultOracle(creation.oracle);
  const releases = events
    .filter((event) => event.name === "TrancheReleased")
    .filter(({ nonce }) => nonce === creation.nonce);
  if (releases.length === 0) return null;
  return (
    <Card title="Paid work">
      <OracleConnectionStatus {...connection} />
      {releases.reverse().map(({ vault, nonce, milestoneIdx }) => (
        <DownloadWork key={milestoneIdx} oracle={connection.oracle} vault={vault} nonce={nonce} index={milestoneIdx} />
      ))}
    </Card>
  );
}

export function ClosedVault({ address }: { address: Address }) {
  const [{ entries }, wallet] = [useHistory(address), useWallet().signer?.address];
  const events = entries.flatMap((entry) => entry.events);
  const creation = events.find((event) => event.name === "VaultInitialized");
  return (
    <>
      <PageHeading title={events.length > 0 ? "Closed vault" : "Vault not found"} hasBackLink>
        <code>{address}</code>
      </PageHeading>
      <Notice variant="info">There is no open vault at this address on this network. Do not send funds to it.</Notice>
      {creation && creation.sponsor === wallet && <PaidWork creation={creation} events={events} />}
      <History address={address} />
    </>
  );
}
