import "./styles/index.css";

import { QueryClient, QueryClientProvider } from "@tanstack/react-query";
import { StrictMode } from "react";
import { createRoot } from "react-dom/client";

import { App } from "./shell/App.tsx";
import { loadConfig, SettingsProvider } from "./state/settings.tsx";
import { WalletProvider } from "./state/wallet.tsx";
import { ErrorNotice } from "./ui/Notice.tsx";

// A localnet is reachable even when `navigator.onLine` is false. Queries poll, so retries are disabled.
const queryClient = new QueryClient({
  defaultOptions: {
    queries: { retry: false, networkMode: "always", structuralSharing: false },
    mutations: { networkMode: "always" },
  },
});
const root = createRoot(document.getElementById("root") ?? document.body);

loadConfig().then(
  (config) =>
    root.render(
      <StrictMode>
        <QueryClientProvider client={queryClient}>
          <SettingsProvider config={config}>
            <WalletProvider>
              <App />
            </WalletProvider>
          </SettingsProvider>
        </QueryClientProvider>
      </StrictMode>,
    ),
  (error: unknown) => root.render(<ErrorNotice error={error} />),
);
