import { useMutation, useQuery } from "@tanstack/react-query";
import { escapeText, type Oracle } from "@tranchelock/client";
import { FileArchive, Upload } from "lucide-react";

import { useWallet } from "../state/wallet.tsx";
import { Button } from "../ui/Button.tsx";
import { ErrorNotice, LoadingIndicator, Notice } from "../ui/Notice.tsx";
import { getUploadQueryOptions, readSuite, type Suite } from "./suites.ts";
import { describeReport } from "./VaultOracle.tsx";

const PACKING_HINT = (
  <>
    Pack them with <code className="command">tranchelock suite pack</code>. They are sent only to the oracle.
  </>
);

interface Props {
  index: number;
  suite?: Suite;
  oracle?: Oracle;
  error?: string;
  onChange: (suite: Suite | undefined) => void;
}

function SuiteCheckStatus({ suite, oracle }: { suite: Suite; oracle?: Oracle }) {
  const { signer } = useWallet();
  const { data: report, error, isFetching, refetch } = useQuery(getUploadQueryOptions(oracle, signer, suite));
  if (!oracle || !signer) {
    return (
      <Notice variant="info">It is uploaded once you have {signer ? "named an oracle" : "connected a wallet"}.</Notice>
    );
  }
  if (isFetching)
    return (
      <LoadingIndicator>Uploading and checking. Your wallet signs the request, which costs nothing.</LoadingIndicator>
    );
  if (error) {
    return (
      <>
        <ErrorNotice error={error} />
        <Button onClick={() => void refetch()}>Upload again</Button>
      </>
    );
  }
  return (
    report && (
      <Notice variant="good">
        <strong>The oracle accepts this suite.</strong> {describeReport(report)}
        {report.notes
          .split("\n")
          .filter(Boolean)
          .map((note, index) => (
            <p key={index}>{escapeText(note)}</p>
          ))}
      </Notice>
    )
  );
}

/** The file input covers the drop zone, so the browser handles drop, click and keyboard events natively. */
export function SuiteDrop({ index, suite, oracle, error, onChange }: Props) {
  const readMutation = useMutation({ mutationFn: readSuite, onSettled: (loadedSuite) => onChange(loadedSuite) });
  const handleFileChange = (input: HTMLInputElement) => {
    if (input.files?.[0]) readMutation.mutate(input.files[0]);
    // Resets the input, so that selecting a repacked file with the same name fires a change event.
    input.value = "";
  };
  return (
    <div className="stack tight">
      <div className={`drop ${error ? "invalid" : ""}`}>
        <input
          type="file"
          title=""
          aria-label={`Suite of milestone ${index}`}
          onChange={({ target }) => handleFileChange(target)}
        />
        {suite ? <FileArchive aria-hidden /> : <Upload aria-hidden />}
        <div>
          <strong>{suite ? escapeText(suite.name) : "Drop in the packed tests, or choose the file"}</strong>
          <div className="muted">{suite ? <code>{suite.hash}</code> : PACKING_HINT}</div>
        </div>
      </div>
      <ErrorNotice error={readMutation.error} />
      {suite && <SuiteCheckStatus suite={suite} oracle={oracle} />}
    </div>
  );
}
