import { type ComponentProps, type ReactNode, type SyntheticEvent, useEffect, useId, useRef } from "react";

interface Props extends Omit<ComponentProps<"input">, "onChange" | "ref"> {
  label: string;
  value: string;
  onChange: (value: string) => void;
  hint?: ReactNode;
  error?: string;
  unit?: string;
  /** If set, renders a `textarea` with this many rows. */
  rows?: number;
  isMonospace?: boolean;
}

export function Field({ label, onChange, hint, error, unit, rows, isMonospace, children, ...rest }: Props) {
  const [id, control] = [useId(), useRef<HTMLInputElement & HTMLTextAreaElement>(null)];
  useEffect(() => {
    if (error) control.current?.focus();
  }, [error, control]);
  const controlProps = {
    id,
    ref: control,
    className: isMonospace ? "code" : undefined,
    spellCheck: false,
    autoComplete: "off",
    autoCapitalize: "off",
    "aria-invalid": error !== undefined,
    "aria-describedby": `${id}-note`,
    onChange: ({ target }: { target: { value: string } }) => onChange(target.value),
  };
  return (
    <div className="field">
      <label htmlFor={id}>{label}</label>
      <div className="control">
        {rows ? (
          <textarea {...controlProps} rows={rows} value={rest.value} placeholder={rest.placeholder} />
        ) : (
          <input inputMode={unit ? "decimal" : undefined} {...controlProps} {...rest} />
        )}
        {unit && <span className="unit">{unit}</span>}
        {children}
      </div>
      <div id={`${id}-note`} className={error ? "note error" : "note"}>
        {error ?? hint}
      </div>
    </div>
  );
}

export function Form({ onSubmit, ...rest }: Omit<ComponentProps<"form">, "onSubmit"> & { onSubmit: () => void }) {
  const handleSubmit = (event: SyntheticEvent) => {
    event.preventDefault();
    onSubmit();
  };
  return <form noValidate {...rest} onSubmit={handleSubmit} />;
}
