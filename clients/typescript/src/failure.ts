/** The error type of every operation in this client. `message` is safe to display. */
export class Failure extends Error {
  override name = "Failure";

  /** A stable identifier to match on. Program and oracle errors keep their own codes. */
  readonly code: string;
  /** The name of the invalid input, if any. */
  readonly field?: string;

  constructor(code: string, message: string, field?: string) {
    super(message);
    this.code = code;
    this.field = field;
  }
}

export function createInputError(field: string, message: string): Failure {
  return new Failure("InvalidInput", message, field);
}

export function hasErrorCode(error: unknown, ...codes: string[]): error is Failure {
  return error instanceof Failure && codes.includes(error.code);
}
