import { Moon, Wallet } from "lucide-react";
import { useLayoutEffect } from "react";
import { Link, useLocation } from "wouter";

import { useStoredState } from "../state/stored.ts";
import { useWallet } from "../state/wallet.tsx";
import { Button } from "../ui/Button.tsx";
import { NetworkButton } from "./Network.tsx";
import { WalletDialog } from "./WalletDialog.tsx";

function ThemeButton() {
  const [{ theme }, updateTheme] = useStoredState("localStorage", "theme", () => ({ theme: "" }));
  useLayoutEffect(() => {
    document.documentElement.style.colorScheme = theme;
  }, [theme]);
  const toggleTheme = () => {
    const isDark = theme ? theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
    updateTheme({ theme: isDark ? "light" : "dark" });
  };
  return <Button variant="quiet" icon={Moon} aria-label="Switch between light and dark" onClick={toggleTheme} />;
}

export function Header() {
  const { signer, isWalletDialogOpen, setWalletDialogOpen } = useWallet();
  const isDeskPage = useLocation()[0] === "/desk";
  return (
    <header>
      <div className="bar">
        <Link href="/" className="brand" aria-label="TrancheLock">
          <img src="icon.svg" alt="" width={28} height={28} />
          <span>TrancheLock</span>
        </Link>
        <nav aria-label="Main">
          <Link href="/" aria-current={!isDeskPage && "page"}>
            Vaults
          </Link>
          <Link href="/desk" aria-current={isDeskPage && "page"}>
            Desk
          </Link>
          <ThemeButton />
        </nav>
        <NetworkButton />
        <Button variant={signer ? undefined : "primary"} icon={Wallet} onClick={() => setWalletDialogOpen(true)}>
          {signer ? `${signer.address.slice(0, 4)}…${signer.address.slice(-4)}` : "Connect wallet"}
        </Button>
      </div>
      {isWalletDialogOpen && <WalletDialog />}
    </header>
  );
}
