import { useEffect, useState } from "react";
import { Route, Router, Switch, useLocation } from "wouter";
import { useHashLocation } from "wouter/use-hash-location";

import { DeskPage } from "../desk/DeskPage.tsx";
import { HomePage } from "../home/HomePage.tsx";
import { NewSpendVaultPage } from "../spend/NewSpendVaultPage.tsx";
import { type Review, ReviewContext } from "../state/action.ts";
import { useNetwork } from "../state/queries.ts";
import { useSettings } from "../state/settings.tsx";
import { useWallet } from "../state/wallet.tsx";
import { NewTrancheVaultPage } from "../tranche/NewTrancheVaultPage.tsx";
import { PageHeading } from "../ui/Layout.tsx";
import { ErrorNotice } from "../ui/Notice.tsx";
import { VaultPage } from "../vault/VaultPage.tsx";
import { Header } from "./Header.tsx";
import { ReviewDialog } from "./ReviewDialog.tsx";

function Routes() {
  const [location] = useLocation();
  useEffect(() => {
    scrollTo(0, 0);
  }, [location]);
  return (
    <Switch>
      <Route path="/" component={HomePage} />
      <Route path="/new/tranche" component={NewTrancheVaultPage} />
      <Route path="/new/spend" component={NewSpendVaultPage} />
      <Route path="/desk" component={DeskPage} />
      <Route path="/vault/:address/:cluster?">{(params) => <VaultPage key={params.address} {...params} />}</Route>
      <Route>
        <PageHeading title="Page not found" hasBackLink />
      </Route>
    </Switch>
  );
}

export function App() {
  // Reviews are queued, so that a plan that resolves late never replaces the one on screen.
  const [[review, ...queuedReviews], setReviews] = useState<(Review & { id: number })[]>([]);
  const enqueueReview = (next: Review) => setReviews((reviews) => [...reviews, { ...next, id: performance.now() }]);
  const [network, { networkMismatch }, { chain, rpcUrl }] = [useNetwork(), useWallet(), useSettings()];
  return (
    <Router hook={useHashLocation}>
      <ReviewContext value={enqueueReview}>
        <Header />
        <main>
          <ErrorNotice error={network.error ?? networkMismatch} />
          {/* Remounting discards pending plans, which must not be signed against a different RPC node. */}
          <Routes key={rpcUrl} />
        </main>
        <footer>
          <span>The program has had no independent audit.</span>
          <span>
            Program <code>{chain.programAddress}</code>
          </span>
        </footer>
        {review && <ReviewDialog key={review.id} {...review} onClose={() => setReviews(queuedReviews)} />}
      </ReviewContext>
    </Router>
  );
}
