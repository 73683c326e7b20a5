import {
  decodeRequestMemo,
  escapeText,
  formatDuration,
  getOpenRequests,
  planApprove,
  planReject,
  type Request,
  type StoredSpendVault,
} from "@tranchelock/client";

import { useAction } from "../state/action.ts";
import { Button } from "../ui/Button.tsx";
import { FactList } from "../ui/FactList.tsx";
import { Amount, Card } from "../ui/Layout.tsx";
import { ErrorNotice } from "../ui/Notice.tsx";

interface Props {
  vault: StoredSpendVault;
  isOwner: boolean;
}

function RequestItem({ vault, isOwner, request }: Props & { request: Request }) {
  const [action, memo] = [useAction(), decodeRequestMemo(request)];
  const reviewDecision = (createPlan: typeof planApprove) =>
    action.startReview((chain, owner) => createPlan(chain, owner.address, vault, request));
  const memoFacts = memo ? [["Agent's memo, unchecked", <q className="untrusted">{escapeText(memo)}</q>] as const] : [];
  return (
    <li className="request">
      <div className="row">
        <Amount units={request.amount} asset={vault.asset} />
        <span className="muted">{`Request ${request.sequence} · expires in ${formatDuration(request.expiresAt - vault.now)}`}</span>
      </div>
      <FactList facts={[["Payee", request.payee], ...memoFacts]} stacked />
      <ErrorNotice error={action.error} />
      {isOwner && (
        <div className="row">
          <Button variant="primary" isBusy={action.isBusy} onClick={() => reviewDecision(planApprove)}>
            Approve
          </Button>
          <Button isBusy={action.isBusy} onClick={() => reviewDecision(planReject)}>
            Reject
          </Button>
        </div>
      )}
    </li>
  );
}

export function Requests(props: Props) {
  const requests = getOpenRequests(props.vault.state, props.vault.now);
  if (requests.length === 0) return null;
  return (
    <Card
      title={props.isOwner ? "Waiting for you" : "Waiting for the owner"}
      aside={<span className="badge warning">{requests.length}</span>}
    >
      <ul className="stack">
        {requests.map((request) => (
          <RequestItem key={request.sequence} {...props} request={request} />
        ))}
      </ul>
    </Card>
  );
}
