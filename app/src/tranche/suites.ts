import { type QueryClient, queryOptions } from "@tanstack/react-query";
import { type Bytes, computeSha256, Failure, MAX_ARCHIVE_BYTES, type Oracle, type Signer } from "@tranchelock/client";

const TAR_MAGIC = { offset: 257, text: "ustar" };

export interface Suite {
  name: string;
  bytes: Bytes;
  hash: string;
}

/** Reads `file`. Rejects a file that is not a tar archive, such as a key file, before it can be uploaded. */
export async function readSuite(file: File): Promise<Suite> {
  const createSuiteError = (reason: string) => new Failure("NotASuite", `${file.name} ${reason}`);
  if (file.size > MAX_ARCHIVE_BYTES) {
    throw createSuiteError(`exceeds the maximum suite size of 512 MiB. Its size is ${file.size} bytes.`);
  }
  const magic = await file
    .slice(TAR_MAGIC.offset, TAR_MAGIC.offset + TAR_MAGIC.text.length)
    .text()
    .catch(() => "");
  if (magic !== TAR_MAGIC.text)
    throw createSuiteError("is not a packed suite. Create one with: tranchelock suite pack DIR --output FILE");
  const bytes = new Uint8Array(await file.arrayBuffer());
  return { name: file.name, bytes, hash: await computeSha256(bytes) };
}

/** Caches the upload by oracle, sponsor and suite hash, because each upload prompts the wallet. */
export function getUploadQueryOptions(
  oracle: Oracle | undefined,
  sponsor: Signer | undefined,
  suite: Suite | undefined,
) {
  return queryOptions({
    queryKey: ["upload", oracle?.url, oracle?.address, sponsor?.address, suite?.hash],
    queryFn: () => (oracle && sponsor && suite ? oracle.uploadSuite(sponsor, suite.bytes) : null),
    staleTime: Infinity,
    gcTime: 0,
    refetchOnWindowFocus: false,
    refetchOnReconnect: false,
  });
}

/**
 * Uploads `suites` and returns warnings about them. An oracle deletes unfunded suites, so an upload older than half of
 * its retention period is repeated.
 */
export async function uploadSuites(
  queryClient: QueryClient,
  oracle: Oracle,
  sponsor: Signer,
  suites: Suite[],
): Promise<string[]> {
  const staleTime = ((await oracle.fetchInfo()).retention.unfunded_seconds * 1000) / 2;
  const warnings = [];
  for (const [index, suite] of suites.entries()) {
    await queryClient.query({ ...getUploadQueryOptions(oracle, sponsor, suite), staleTime });
    const report = await oracle.fetchReport(sponsor.address, suite.hash);
    if (report.isolation === "LOCAL_DEV") warnings.push(`The oracle grades milestone ${index} without a sandbox.`);
    if (!report.reference_passed) {
      warnings.push(`Milestone ${index} has no reference solution, so its tests are not known to be passable.`);
    }
    const firstIndex = suites.findIndex(({ hash }) => hash === suite.hash);
    if (firstIndex < index)
      warnings.push(`Milestones ${firstIndex} and ${index} have the same suite, so the same work is paid twice.`);
  }
  return warnings;
}
