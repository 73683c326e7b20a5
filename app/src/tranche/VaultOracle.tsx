// A vault stores its oracle's address but not its URL. These components resolve the URL and download from it.
import type { Address } from "@solana/kit";
import { useMutation } from "@tanstack/react-query";
import { type Bytes, escapeText, findRelease, Oracle, type SuiteReport } from "@tranchelock/client";
import { Download } from "lucide-react";
import { useState } from "react";

import { useOracle, useOracleUrls } from "../state/oracles.ts";
import { useChain, useSettings } from "../state/settings.tsx";
import { useRequiredSigner } from "../state/wallet.tsx";
import { Button } from "../ui/Button.tsx";
import { Field, Form } from "../ui/Field.tsx";
import { ErrorNotice, LoadingIndicator } from "../ui/Notice.tsx";

interface OracleConnection {
  address: Address;
  oracle?: Oracle;
  isPending: boolean;
  error: Error | null;
  saveOracleUrl: (oracle: Oracle) => void;
}

export function useVaultOracle(address: Address): OracleConnection {
  const [[urls, saveOracleUrl], { config }] = [useOracleUrls(), useSettings()];
  const cachedUrl = urls[address];
  const { data, isPending, error } = useOracle(
    [...new Set([...(cachedUrl ? [cachedUrl] : []), ...config.oracles])],
    address,
  );
  return { address, oracle: data ?? undefined, isPending, error, saveOracleUrl };
}

export function OracleConnectionStatus({ address, oracle, isPending, error, saveOracleUrl }: OracleConnection) {
  const chain = useChain();
  const [url, setUrl] = useState("");
  const connectMutation = useMutation({
    mutationFn: () => Oracle.connect(chain, url, address),
    onSuccess: saveOracleUrl,
  });
  if (isPending) return <LoadingIndicator>Connecting to the oracle</LoadingIndicator>;
  if (oracle) return <p className="muted">Oracle authenticated at {oracle.url}.</p>;
  const hint = `${error?.message ?? ""} Enter the oracle's URL to view its reports and download paid work.`;
  return (
    <Form onSubmit={() => connectMutation.mutate()}>
      <Field
        label="Oracle URL"
        type="url"
        value={url}
        onChange={setUrl}
        hint={hint}
        error={connectMutation.error?.message}
      >
        <Button type="submit" isBusy={connectMutation.isPending}>
          Find
        </Button>
      </Field>
    </Form>
  );
}

export function describeReport({ tests, runner, runtime, attempts, isolation, reference_passed }: SuiteReport): string {
  const reference = reference_passed ? "reference solution passed" : "no reference solution";
  const testSummary = `${tests} ${tests === 1 ? "test" : "tests"} (${runtime === "default" ? runner : `${runner}, ${runtime}`})`;
  const sandbox = isolation === "LOCAL_DEV" ? "no sandbox" : `${isolation} sandbox`;
  return escapeText([testSummary, `${attempts} attempts`, sandbox, reference].join(" · "));
}

function saveFile(name: string, bytes: Bytes): void {
  const href = URL.createObjectURL(new Blob([bytes], { type: "application/x-tar" }));
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

export function DownloadButton({
  name,
  fetchBytes,
  children,
}: {
  name: string;
  fetchBytes: () => Promise<Bytes>;
  children: string;
}) {
  const { mutate, isPending, error } = useMutation({ mutationFn: async () => saveFile(name, await fetchBytes()) });
  return (
    <>
      <Button icon={Download} isBusy={isPending} onClick={() => mutate()}>
        {children}
      </Button>
      <ErrorNotice error={error} />
    </>
  );
}

export function DownloadWork({
  oracle,
  vault,
  nonce,
  index,
}: {
  oracle?: Oracle;
  vault: Address;
  nonce: bigint;
  index: number;
}) {
  const [chain, requireSigner] = [useChain(), useRequiredSigner()];
  if (!oracle) return null;
  const fetchBytes = async () => oracle.collectWork(requireSigner(), await findRelease(chain, vault, nonce, index));
  return (
    <DownloadButton name={`${vault.slice(0, 8)}-milestone-${index}.tar`} fetchBytes={fetchBytes}>
      {`Download the work for milestone ${index}`}
    </DownloadButton>
  );
}
