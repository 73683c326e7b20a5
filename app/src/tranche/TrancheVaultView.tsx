import {
  describeAsset,
  fetchVault,
  formatAssetAmount,
  formatDuration,
  formatTime,
  getLockedAmount,
  getTranches,
  getTrancheVaultStatus,
  planClawback,
  planCloseVault,
  type StoredTrancheVault,
  sumTranches,
} from "@tranchelock/client";
import { Archive, Undo2 } from "lucide-react";

import { useAction } from "../state/action.ts";
import { useChainQuery } from "../state/queries.ts";
import { useWallet } from "../state/wallet.tsx";
import { Button } from "../ui/Button.tsx";
import { FactList } from "../ui/FactList.tsx";
import { Amount, Badge, Card, MetricList } from "../ui/Layout.tsx";
import { ErrorNotice } from "../ui/Notice.tsx";
import { RiskCard, useParties, VaultHeading } from "../vault/components.tsx";
import { History } from "../vault/History.tsx";
import { Timeline, TrancheBar } from "./Timeline.tsx";
import { OracleConnectionStatus, useVaultOracle } from "./VaultOracle.tsx";

function useWarnings({ state: { sponsor, agent, oracle } }: StoredTrancheVault): string[] {
  const { data: owner } = useChainQuery(["agent's owner", agent], async (chain) => {
    const payee = await fetchVault(chain, agent);
    return payee?.kind === "spend" ? payee.state.owner : null;
  });
  return [
    oracle === sponsor && "The sponsor is its own oracle, so it can keep the work without paying.",
    oracle === agent && "The agent is its own oracle, so it can pay itself without doing the work.",
    owner && `The agent is a spend vault. Its owner, ${owner}, controls the earnings.`,
  ].filter((warning) => typeof warning === "string");
}

function TrancheVaultSummary({ vault: { state, asset, now } }: { vault: StoredTrancheVault }) {
  const tranches = getTranches(state);
  const isExpired = now > state.expiresAt;
  const metrics = [
    {
      label: getTrancheVaultStatus(state, now) === "expired" ? "To claw back" : "Locked",
      value: <Amount units={getLockedAmount(state)} asset={asset} />,
      note: `of ${formatAssetAmount(sumTranches(tranches), asset)} in all`,
    },
    {
      label: "Paid to the agent",
      value: <Amount units={sumTranches(tranches.slice(0, state.releasedCount))} asset={asset} />,
      note: `${state.releasedCount} of ${state.trancheCount} milestones`,
    },
    {
      label: "Time left",
      value: isExpired ? "None" : formatDuration(state.expiresAt - now),
      note: `${isExpired ? "expired" : "until"} ${formatTime(state.expiresAt)}`,
    },
  ];
  return <MetricList metrics={metrics} />;
}

export function TrancheVaultView({ vault }: { vault: StoredTrancheVault }) {
  const { address, state, asset, now } = vault;
  const [action, connection, warnings] = [useAction(), useVaultOracle(state.oracle), useWarnings(vault)];
  const [status, isSponsor] = [getTrancheVaultStatus(state, now), useWallet().signer?.address === state.sponsor];
  const nextAction =
    status === "expired"
      ? { label: "Claw back", icon: Undo2, createPlan: planClawback }
      : { label: "Close vault", icon: Archive, createPlan: planCloseVault };
  const parties = useParties({ Sponsor: state.sponsor, Agent: state.agent, Oracle: state.oracle });
  return (
    <>
      <VaultHeading vault={vault} badge={<Badge status={status} />}>
        {isSponsor && status !== "live" && (
          <Button
            variant="primary"
            icon={nextAction.icon}
            isBusy={action.isBusy}
            onClick={() => action.startReview((chain, signer) => nextAction.createPlan(chain, signer.address, address))}
          >
            {nextAction.label}
          </Button>
        )}
      </VaultHeading>
      <ErrorNotice error={action.error} />
      <div className="card">
        <TrancheVaultSummary vault={vault} />
        <TrancheBar vault={vault} />
      </div>
      <div className="columns">
        <div className="stack">
          <Card title="Milestones">
            <Timeline vault={vault} oracle={connection.oracle} />
          </Card>
        </div>
        <div className="stack">
          <Card title="Terms" aside={<span className="muted">Cannot change</span>}>
            <FactList facts={[...parties, ["Asset", describeAsset(asset)]]} stacked />
            <OracleConnectionStatus {...connection} />
          </Card>
          <RiskCard vault={vault} warnings={warnings} />
        </div>
        <History address={address} vault={vault} />
      </div>
    </>
  );
}
