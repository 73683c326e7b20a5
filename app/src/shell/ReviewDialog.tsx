import { ShieldCheck } from "lucide-react";
import { useEffect, useEffectEvent, useRef } from "react";

import type { Review } from "../state/action.ts";
import { Button } from "../ui/Button.tsx";
import { Dialog } from "../ui/Dialog.tsx";
import { FactList } from "../ui/FactList.tsx";
import { ErrorNotice, LoadingIndicator, Notice, Warnings } from "../ui/Notice.tsx";
import { ClusterName } from "./Network.tsx";
import { useSigning } from "./useSigning.ts";

export function ReviewDialog({ plan, signImmediately, onDone, onClose }: Review & { onClose: () => void }) {
  const { phase, signatures, error, isOutcomeUnknown, executeRemainingSteps } = useSigning(plan, onDone);
  const hasStarted = useRef(false);
  const startSigning = useEffectEvent(executeRemainingSteps);
  useEffect(() => {
    if (signImmediately && !hasStarted.current) startSigning();
    hasStarted.current = true;
  }, [signImmediately]);

  const stepCount = plan.steps.length;
  const isBusy = phase === "signing" || phase === "confirming";
  const progress = stepCount > 1 ? ` (${signatures.length + 1} of ${stepCount})` : "";
  const label = phase === "done" ? "Done" : isOutcomeUnknown ? "Check again" : "Sign in wallet";
  return (
    <Dialog title={plan.title} onClose={onClose} isLocked={isBusy}>
      <p className="summary">{plan.summary}</p>
      <Warnings warnings={plan.warnings} />
      <FactList facts={[...plan.facts, ...signatures.map((signature) => ["Transaction", signature] as const)]} />
      <div className="dialog-actions">
        <ErrorNotice error={error} />
        {error && signatures.length > 0 && (
          <Notice variant="warning">{`Only ${signatures.length} of ${stepCount} transactions are confirmed. Sign the rest to finish.`}</Notice>
        )}
        <div aria-live="polite">
          {phase === "ready" && (
            <p className="checked">
              <ShieldCheck aria-hidden /> Simulated on <ClusterName />
              {stepCount > 1 && <span>It takes {stepCount} signatures.</span>}
            </p>
          )}
          {phase === "signing" && <LoadingIndicator>Waiting for your wallet{progress}</LoadingIndicator>}
          {phase === "confirming" && <LoadingIndicator>Waiting for the network{progress}</LoadingIndicator>}
          {phase === "done" && (
            <Notice variant="good">
              Confirmed on <ClusterName />
            </Notice>
          )}
        </div>
        <Button variant="primary" isBusy={isBusy} onClick={phase === "done" ? onClose : executeRemainingSteps}>
          {label}
        </Button>
      </div>
    </Dialog>
  );
}
