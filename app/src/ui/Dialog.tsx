import { X } from "lucide-react";
import { type ReactNode, useEffect, useId, useRef } from "react";

import { Button } from "./Button.tsx";

interface Props {
  title: string;
  onClose: () => void;
  /** Prevents closing, so that a pending transaction's status stays visible. */
  isLocked?: boolean;
  children: ReactNode;
}

/** A modal dialog that is open while mounted. The browser traps focus in it and restores focus on close. */
export function Dialog({ title, onClose, isLocked, children }: Props) {
  const [dialog, id] = [useRef<HTMLDialogElement>(null), useId()];
  useEffect(() => dialog.current?.showModal(), [dialog]);
  return (
    <dialog
      ref={dialog}
      aria-labelledby={id}
      onCancel={(event) => isLocked && event.preventDefault()}
      onClose={({ currentTarget }) => (isLocked ? currentTarget.showModal() : onClose())}
    >
      <div className="dialog-heading">
        <h2 id={id}>{title}</h2>
        {!isLocked && <Button variant="quiet" icon={X} aria-label="Close" onClick={() => dialog.current?.close()} />}
      </div>
      {children}
    </dialog>
  );
}
