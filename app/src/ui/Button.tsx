import type { LucideIcon } from "lucide-react";
import type { ComponentProps } from "react";

interface Props extends ComponentProps<"button"> {
  variant?: "primary" | "danger" | "quiet";
  icon?: LucideIcon;
  /** Ignores clicks but retains keyboard focus, unlike `disabled`. */
  isBusy?: boolean;
}

export function Button({ variant, icon: Icon, isBusy, children, onClick, type = "button", ...rest }: Props) {
  return (
    <button
      {...rest}
      type={type}
      className={`button ${variant ?? ""} ${children ? "" : "icon"}`}
      aria-disabled={isBusy}
      onClick={isBusy ? (event) => event.preventDefault() : onClick}
    >
      {isBusy ? <span className="spinner" aria-hidden /> : Icon && <Icon aria-hidden />}
      {children}
    </button>
  );
}
