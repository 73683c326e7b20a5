import { useMutation } from "@tanstack/react-query";
import { LogOut } from "lucide-react";

import { useWallet } from "../state/wallet.tsx";
import { Button } from "../ui/Button.tsx";
import { CopyButton } from "../ui/CopyButton.tsx";
import { Dialog } from "../ui/Dialog.tsx";
import { ErrorNotice, Notice } from "../ui/Notice.tsx";

export function WalletDialog() {
  const { wallets, wallet, signer, connect, disconnect, setWalletDialogOpen } = useWallet();
  const connectMutation = useMutation({ mutationFn: connect });
  const onClose = () => setWalletDialogOpen(false);
  if (wallet && signer) {
    return (
      <Dialog title={wallet.name} onClose={onClose}>
        <code>{signer.address}</code>
        <div className="row">
          <CopyButton text={signer.address}>Copy address</CopyButton>
          <Button icon={LogOut} onClick={disconnect}>
            Disconnect
          </Button>
        </div>
      </Dialog>
    );
  }
  return (
    <Dialog title="Connect a wallet" onClose={onClose}>
      <p className="muted">Connecting shares your address. Your keys stay in the wallet, which asks before it signs.</p>
      {wallets.length === 0 && (
        <Notice variant="info">
          This browser has no Solana wallet. Install one that follows the Wallet Standard, then reload.
        </Notice>
      )}
      <div className="choices">
        {wallets.map((choice) => (
          <Button key={choice.name} onClick={() => connectMutation.mutate(choice)}>
            <img src={choice.icon} alt="" width={28} height={28} />
            {choice.name}
          </Button>
        ))}
      </div>
      <ErrorNotice error={connectMutation.error} />
    </Dialog>
  );
}
