import { useQuery } from "@tanstack/react-query";
import {
  encodeHex,
  formatDuration,
  formatTime,
  getTranches,
  getTrancheStatus,
  type Oracle,
  type StoredTrancheVault,
  type Tranche,
} from "@tranchelock/client";
import { Check } from "lucide-react";

import { useHistory } from "../state/queries.ts";
import { useWallet } from "../state/wallet.tsx";
import { Amount, Badge } from "../ui/Layout.tsx";
import { ErrorNotice } from "../ui/Notice.tsx";
import { describeReport, DownloadButton, DownloadWork } from "./VaultOracle.tsx";

/** Draws each tranche with a width proportional to its amount. */
export function TrancheBar({ vault: { state, now } }: { vault: StoredTrancheVault }) {
  return (
    <div className="tranche-bar" aria-hidden>
      {getTranches(state).map(({ amount }, index) => (
        <span key={index} className={getTrancheStatus(state, index, now)} style={{ flexGrow: Number(amount) }} />
      ))}
    </div>
  );
}

interface Props {
  vault: StoredTrancheVault;
  oracle?: Oracle;
}

function Milestone({ vault, oracle, tranche, index }: Props & { tranche: Tranche; index: number }) {
  const { address, state, asset, now } = vault;
  const [status, hash] = [getTrancheStatus(state, index, now), encodeHex(tranche.milestoneSpecHash)];
  const isOpen = status === "current" || status === "waiting";
  const isSponsor = useWallet().signer?.address === state.sponsor;
  const { data: report, error } = useQuery({
    queryKey: ["report", oracle?.url, state.oracle, state.sponsor, hash],
    queryFn: () => oracle?.fetchReport(state.sponsor, hash) ?? null,
  });
  const paidAt = useHistory(address).entries.find(({ events }) =>
    events.some(
      (event) => event.name === "TrancheReleased" && event.nonce === state.nonce && event.milestoneIdx === index,
    ),
  )?.time;
  const statusLabels = {
    paid: paidAt ? `Paid on ${formatTime(paidAt)}` : "Paid to the agent",
    current: `Open for work, with ${formatDuration(state.expiresAt - now)} left`,
    waiting: `Opens when milestone ${index - 1} is paid`,
    expired: "Not delivered in time. The sponsor can claw it back",
    refunded: "Returned to the sponsor",
  };
  return (
    <li className={status}>
      <span className="marker" aria-hidden>
        {status === "paid" ? <Check /> : index}
      </span>
      <div className="milestone">
        <div className="row">
          <h3>Milestone {index}</h3>
          <Badge status={status} />
          <Amount units={tranche.amount} asset={asset} />
        </div>
        <p>{statusLabels[status]}</p>
        {report && <p className="muted">{describeReport(report)}</p>}
        <p className="muted">
          Suite <code>{hash}</code>
        </p>
        {isOpen && <ErrorNotice error={error} />}
        {status === "paid" && isSponsor && (
          <DownloadWork oracle={oracle} vault={address} nonce={state.nonce} index={index} />
        )}
        {status === "current" && oracle && report && (
          <DownloadButton name={`task-${index}.tar`} fetchBytes={() => oracle.fetchBrief(report)}>
            Download the task
          </DownloadButton>
        )}
      </div>
    </li>
  );
}

export function Timeline(props: Props) {
  return (
    <ol className="timeline">
      {getTranches(props.vault.state).map((tranche, index) => (
        <Milestone key={index} {...props} tranche={tranche} index={index} />
      ))}
    </ol>
  );
}
