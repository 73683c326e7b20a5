// Validation and display of RPC and oracle URLs. An RPC URL can contain an API key, so no error includes one.
import { createInputError } from "./failure.ts";
import { escapeText, trimWhitespace } from "./text.ts";

/** URL components shorter than this are not treated as secrets. */
const MIN_SECRET_LENGTH = 6;
const MAX_RPC_MESSAGE_LENGTH = 200;

const IPV4_ADDRESS = /^\d+(\.\d+){3}$/;

export function isLoopback(url: URL): boolean {
  return /^(localhost|127(\.\d+){3}|\[::1\])$/.test(url.hostname);
}

/** Parses an `https` URL, or an `http` URL with a loopback host. Throws `InvalidInput` for `field` otherwise. */
export function parseEndpoint(field: string, text: string): URL {
  const trimmed = trimWhitespace(text);
  const url = URL.canParse(trimmed) ? new URL(trimmed) : undefined;
  if (!url || !(url.protocol === "https:" || (url.protocol === "http:" && isLoopback(url)))) {
    throw createInputError(field, "Invalid URL: expected https://, or http:// with a loopback host.");
  }
  if (url.username || url.password) throw createInputError(field, "Invalid URL: credentials are not allowed.");
  return url;
}

/** Validates an oracle's base URL, and returns its canonical form, which has no trailing slash. */
export function normalizeOracleUrl(text: string): string {
  const { href } = parseEndpoint("oracle", text);
  if (/[?#]/.test(href)) throw createInputError("oracle", "Invalid oracle URL: a query or fragment is not allowed.");
  return href.replace(/\/+$/, "");
}

/**
 * Whether an identity that declares `declaredUrl` is valid for the canonical `oracleUrl`. Without a declared URL any
 * host could relay the oracle's responses, so only a loopback URL is accepted.
 */
export function matchesOracleUrl(declaredUrl: string | null | undefined, oracleUrl: string): boolean {
  if (typeof declaredUrl !== "string") return isLoopback(new URL(oracleUrl));
  try {
    return normalizeOracleUrl(declaredUrl) === oracleUrl;
  } catch {
    return false;
  }
}

/** Returns the host and port of `url` with subdomains replaced by `*`, because some providers put the API key there. */
export function maskRpcHost({ host, hostname, port }: URL): string {
  const labels = hostname.split(".");
  if (labels.length < 3 || IPV4_ADDRESS.test(hostname)) return host;
  return `*.${labels.slice(-2).join(".")}${port && `:${port}`}`;
}

/** Removes the components of `url` from an RPC node's error `message`, then truncates and escapes it. */
export function redactRpcMessage(url: URL, message: string): string {
  const secrets = url.href.split(/[/?&=:@.]/).filter((component) => component.length >= MIN_SECRET_LENGTH);
  const redacted = secrets.reduce((text, secret) => text.replaceAll(secret, "…"), message);
  return escapeText(Array.from(redacted).slice(0, MAX_RPC_MESSAGE_LENGTH).join(""));
}
