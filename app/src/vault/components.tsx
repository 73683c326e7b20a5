// Components shared by the tranche vault and spend vault pages.
import type { Address } from "@solana/kit";
import {
  describeDeployment,
  fetchDeployment,
  fetchPayoutWarnings,
  type PlanFact,
  type StoredVault,
} from "@tranchelock/client";
import type { ReactNode } from "react";

import { useChainQuery } from "../state/queries.ts";
import { useWallet } from "../state/wallet.tsx";
import { CopyButton } from "../ui/CopyButton.tsx";
import { TextWithAddresses } from "../ui/FactList.tsx";
import { Card, PageHeading } from "../ui/Layout.tsx";
import { ErrorNotice, Notice, Warnings } from "../ui/Notice.tsx";
import { useVaultPath } from "./links.ts";

export function VaultHeading({
  vault,
  badge,
  children,
}: {
  vault: StoredVault;
  badge: ReactNode;
  children: ReactNode;
}) {
  const link = new URL(`#${useVaultPath()(vault.address)}`, location.href).href;
  const actions = (
    <>
      <CopyButton text={link}>Copy link</CopyButton>
      {children}
    </>
  );
  return (
    <PageHeading
      title={vault.kind === "tranche" ? "Tranche vault" : "Spend vault"}
      badge={badge}
      actions={actions}
      hasBackLink
    >
      <code>{vault.address}</code>
    </PageHeading>
  );
}

/** Labels each address with its role, and marks the connected wallet's address. */
export function useParties(roles: Record<string, Address>): PlanFact[] {
  const wallet = useWallet().signer?.address;
  return Object.entries(roles).map(([role, address]) => [address === wallet ? `${role} (you)` : role, address]);
}

/** Lists third parties that can affect the funds: the program's upgrade authority and the mint's authorities. */
export function RiskCard({ vault, warnings = [] }: { vault: StoredVault; warnings?: string[] }) {
  const { address, asset, state } = vault;
  const deployment = useChainQuery(["deployment"], fetchDeployment);
  const parties = {
    vaultTokens: state.custody.tokenAccount,
    payee: vault.kind === "tranche" ? state.agent : undefined,
  };
  const risks = useChainQuery(["risks", address], (chain) => fetchPayoutWarnings(chain, asset, parties));
  return (
    <Card title="Other risks">
      <ErrorNotice error={deployment.error ?? risks.error} />
      {deployment.data && (
        <Notice variant={deployment.data.upgradeable ? "warning" : "good"}>
          <TextWithAddresses text={describeDeployment(deployment.data)} />
        </Notice>
      )}
      <Warnings warnings={[...warnings, ...(risks.data ?? [])]} />
    </Card>
  );
}
