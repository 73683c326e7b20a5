import { parseAddress } from "@tranchelock/client";
import { ArrowRight, Gauge, Milestone, Plus, ScanText } from "lucide-react";
import { useState } from "react";
import { Link, useLocation } from "wouter";

import { useWallet } from "../state/wallet.tsx";
import { Button } from "../ui/Button.tsx";
import { Field, Form } from "../ui/Field.tsx";
import { PageHeading } from "../ui/Layout.tsx";
import { useVaultPath } from "../vault/links.ts";
import { VaultList } from "./VaultList.tsx";

const WORKFLOWS = [
  {
    path: "/new/tranche",
    icon: Milestone,
    title: "Pay for work that passes",
    text: "Lock a tranche for each milestone. It is released when an oracle verifies that your private tests pass. Unreleased tranches are refundable after expiry.",
    action: "Fund a tranche vault",
  },
  {
    path: "/new/spend",
    icon: Gauge,
    title: "Give an agent a budget",
    text: "The program enforces a payee allowlist and spending caps. Larger payments require your approval, and you can pause at any time.",
    action: "Create a spend vault",
  },
  {
    path: "/desk",
    icon: ScanText,
    title: "Sign each payment yourself",
    text: "An agent without a key builds an unsigned transfer. Paste it, review the decoded fields, and sign it with your wallet.",
    action: "Open the desk",
  },
];

function VaultLookup() {
  const [[, navigate], getVaultPath] = [useLocation(), useVaultPath()];
  const [text, setText] = useState("");
  const [error, setError] = useState<string>();
  const openVault = () => {
    try {
      navigate(getVaultPath(parseAddress("vault", text)));
    } catch (parseError) {
      setError((parseError as Error).message);
    }
  };
  return (
    <Form className="lookup" onSubmit={openVault}>
      <Field
        label="Look up any vault"
        placeholder="Vault address"
        isMonospace
        value={text}
        onChange={setText}
        error={error}
        hint="Its terms and history are public. No wallet is needed."
      >
        <Button type="submit">Open</Button>
      </Field>
    </Form>
  );
}

function WorkflowCards() {
  return (
    <div className="workflows">
      {WORKFLOWS.map(({ path, icon: Icon, title, text, action }) => (
        <Link key={path} href={path} className="card workflow">
          <Icon aria-hidden />
          <h2>{title}</h2>
          <p>{text}</p>
          <span>
            {action} <ArrowRight aria-hidden />
          </span>
        </Link>
      ))}
    </div>
  );
}

export function HomePage() {
  const wallet = useWallet().signer?.address;
  const actions = (
    <>
      <Link href="/new/spend" className="button">
        <Plus aria-hidden /> Spend vault
      </Link>
      <Link href="/new/tranche" className="button primary">
        <Plus aria-hidden /> Tranche vault
      </Link>
    </>
  );
  return wallet ? (
    <>
      <PageHeading title="Your vaults" actions={actions} />
      <VaultList wallet={wallet} emptyState={<WorkflowCards />} />
      <VaultLookup />
    </>
  ) : (
    <>
      <div className="hero">
        <PageHeading title="Pay AI agents without trusting the model">
          Your funds are held in a Solana vault, under on-chain rules that no prompt can change.
        </PageHeading>
      </div>
      <WorkflowCards />
      <VaultLookup />
    </>
  );
}
