import { Check, Copy as CopyIcon } from "lucide-react";
import { useState } from "react";

import { Button } from "./Button.tsx";

export function CopyButton({ text, label, children }: { text: string; label?: string; children?: string }) {
  const [isCopied, setCopied] = useState(false);
  const copyText = async () => {
    await navigator.clipboard.writeText(text);
    setCopied(true);
    setTimeout(() => setCopied(false), 1_500);
  };
  return (
    <Button
      variant={children ? undefined : "quiet"}
      icon={isCopied ? Check : CopyIcon}
      aria-label={label}
      onClick={() => void copyText()}
    >
      {children}
    </Button>
  );
}

/** Abbreviates an address in a list. Never use it for a payee: a spoofed address can match the prefix and suffix. */
export const abbreviateAddress = (text: string): string => `${text.slice(0, 6)}…${text.slice(-6)}`;
