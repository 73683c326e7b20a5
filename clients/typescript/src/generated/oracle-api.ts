// Generated from openapi.json by `npm run generate`. Do not edit.

export interface paths {
  "/healthz": {
    parameters: {
      query?: never;
      header?: never;
      path?: never;
      cookie?: never;
    };
    /** Check that the process is running */
    get: operations["health"];
    put?: never;
    post?: never;
    delete?: never;
    options?: never;
    head?: never;
    patch?: never;
    trace?: never;
  };
  "/readyz": {
    parameters: {
      query?: never;
      header?: never;
      path?: never;
      cookie?: never;
    };
    /** Check that the database and the pinned cluster are reachable */
    get: operations["readiness"];
    put?: never;
    post?: never;
    delete?: never;
    options?: never;
    head?: never;
    patch?: never;
    trace?: never;
  };
  "/v1/dependencies/{sponsor}/{hash}": {
    parameters: {
      query?: never;
      header?: never;
      path?: never;
      cookie?: never;
    };
    /** Check whether a dependency archive is stored. Restarts its retention period, as another upload would */
    get: operations["get_dependencies_status"];
    /** Upload a dependency archive */
    put: operations["upload_dependencies"];
    post?: never;
    delete?: never;
    options?: never;
    head?: never;
    patch?: never;
    trace?: never;
  };
  "/v1/drafts/{sponsor}/{spec_hash}": {
    parameters: {
      query?: never;
      header?: never;
      path?: never;
      cookie?: never;
    };
    /** Get the test ids of a draft */
    get: operations["draft_check"];
    /** Upload a suite packed without test ids and enqueue their collection */
    put: operations["upload_draft"];
    post?: never;
    delete?: never;
    options?: never;
    head?: never;
    patch?: never;
    trace?: never;
  };
  "/v1/identity": {
    parameters: {
      query?: never;
      header?: never;
      path?: never;
      cookie?: never;
    };
    /** Get a signed Identity, which proves that this service holds the oracle's key */
    get: operations["identity"];
    put?: never;
    post?: never;
    delete?: never;
    options?: never;
    head?: never;
    patch?: never;
    trace?: never;
  };
  "/v1/info": {
    parameters: {
      query?: never;
      header?: never;
      path?: never;
      cookie?: never;
    };
    /** Get the oracle's configuration, quotas and toolchains */
    get: operations["info"];
    put?: never;
    post?: never;
    delete?: never;
    options?: never;
    head?: never;
    patch?: never;
    trace?: never;
  };
  "/v1/submissions/{vault}/{nonce}": {
    parameters: {
      query?: never;
      header?: never;
      path?: never;
      cookie?: never;
    };
    /** List a vault's submissions */
    get: operations["jobs"];
    put?: never;
    post?: never;
    delete?: never;
    options?: never;
    head?: never;
    patch?: never;
    trace?: never;
  };
  "/v1/submissions/{vault}/{nonce}/{index}/{submission_hash}": {
    parameters: {
      query?: never;
      header?: never;
      path?: never;
      cookie?: never;
    };
    /** Get the verdict of a submission */
    get: operations["job"];
    /** Upload work for a vault's next milestone */
    put: operations["submit"];
    post?: never;
    delete?: never;
    options?: never;
    head?: never;
    patch?: never;
    trace?: never;
  };
  "/v1/suites/{sponsor}/{spec_hash}": {
    parameters: {
      query?: never;
      header?: never;
      path?: never;
      cookie?: never;
    };
    /** Get the result of a suite's check */
    get: operations["suite_check"];
    /** Upload a packed suite and enqueue its check */
    put: operations["upload_suite"];
    post?: never;
    delete?: never;
    options?: never;
    head?: never;
    patch?: never;
    trace?: never;
  };
  "/v1/suites/{sponsor}/{spec_hash}/brief": {
    parameters: {
      query?: never;
      header?: never;
      path?: never;
      cookie?: never;
    };
    /** Download the suite's public files */
    get: operations["brief"];
    put?: never;
    post?: never;
    delete?: never;
    options?: never;
    head?: never;
    patch?: never;
    trace?: never;
  };
  "/v1/suites/{sponsor}/{spec_hash}/dependencies": {
    parameters: {
      query?: never;
      header?: never;
      path?: never;
      cookie?: never;
    };
    /** Download the dependency archive that a checked suite references */
    get: operations["download_dependencies"];
    put?: never;
    post?: never;
    delete?: never;
    options?: never;
    head?: never;
    patch?: never;
    trace?: never;
  };
  "/v1/suites/{sponsor}/{spec_hash}/report": {
    parameters: {
      query?: never;
      header?: never;
      path?: never;
      cookie?: never;
    };
    /** Get the signed SuiteReport of a suite that passed its check */
    get: operations["report"];
    put?: never;
    post?: never;
    delete?: never;
    options?: never;
    head?: never;
    patch?: never;
    trace?: never;
  };
  "/v1/work/{vault}/{nonce}/{index}/{submission_hash}": {
    parameters: {
      query?: never;
      header?: never;
      path?: never;
      cookie?: never;
    };
    /** Download the submission that a finalized release paid for */
    get: operations["collect"];
    put?: never;
    post?: never;
    delete?: never;
    options?: never;
    head?: never;
    patch?: never;
    trace?: never;
  };
}
export type webhooks = Record<string, never>;
export interface components {
  schemas: {
    /**
     * Format: binary
     * @description The bytes of a tar archive.
     */
    Archive: string;
    /** @description The result of a suite check, or of collecting a draft's test ids. Visible only to the sponsor. */
    Check: {
      /** @description The properties that the check could not verify. Set if a suite passed. */
      notes?: string | null;
      /** @description The reason for a verdict other than `pass`. */
      reason?: string | null;
      report?: components["schemas"]["Signed"] | null;
      /** @description The collected test ids. Set if a draft passed. */
      test_ids?: string[] | null;
      verdict: components["schemas"]["Verdict"];
    };
    /** @description A SHA-256 hash, serialized as hexadecimal. */
    Digest: string;
    ErrorBody: {
      error: components["schemas"]["Problem"];
    };
    /** @description The statement that an oracle signs in response to an identity challenge. */
    Identity: {
      challenge: components["schemas"]["Digest"];
      genesis_hash: string;
      program_id: string;
      /** @description The oracle's public URL. Signing it prevents another host from relaying the challenge. */
      url?: string | null;
    };
    /** @description An oracle's identity, capabilities and limits. */
    Info: {
      /** @description The maximum resource limits that a suite may request. */
      ceilings: {
        [key: string]: unknown;
      };
      /**
       * Format: double
       * @description A `fail` verdict that uses an attempt is published only when Unix time is a multiple of this interval.
       */
      fail_interval_seconds: number;
      genesis_hash: string;
      isolation: string;
      /** @description Whether the oracle accepts any sponsor, and not only those in `sponsors`. */
      open: boolean;
      oracle: string;
      /** @description The workers' operating system and architecture, such as `linux-x86_64`. Empty for an oracle before 0.3.0. */
      platform?: string;
      program_id: string;
      quotas: components["schemas"]["Quotas"];
      retention: components["schemas"]["Retention"];
      runtimes: string[];
      sponsors: string[];
      /** @description The versions that live workers have, by runtime and toolchain. Differing versions are joined with `, `. */
      toolchains?: {
        [key: string]: {
          [key: string]: string;
        };
      };
      version: string;
    };
    /** @description The status of a submission, as returned to the agent. */
    Job: {
      /**
       * Format: int32
       * @description The number of further `fail` verdicts that the milestone allows.
       */
      attempts_left: number;
      /** Format: int32 */
      index: number;
      /** @description For a pass: `payload` in base64, `signature` and `oracle`. */
      proof?: Record<string, never> | null;
      /**
       * @description For a public failure, which uses no attempt: the output of the build and the public tests. Only the submitter
       *     receives it, and a list of jobs omits it.
       */
      public_output?: string | null;
      /** @description A fixed message, set for `error`, `aborted` and a public failure. */
      reason?: string | null;
      submission_hash: components["schemas"]["Digest"];
      verdict: components["schemas"]["Verdict"];
    };
    /** @description Every submission to one vault, oldest first. */
    Jobs: {
      jobs: components["schemas"]["Job"][];
    };
    Problem: {
      /** @description A stable, machine-readable error code. */
      code: string;
      message: string;
    };
    /** @description The number of target tests at each protection level. */
    ProtectionCounts: {
      /** @description Tests whose expected value is hidden from the submission, which must compute it. */
      protected: number;
      /** @description Tests that a submission can pass by controlling the test process. */
      unprotected: number;
      /** @description Tests whose expected value may be guessable. */
      weak: number;
    };
    Quotas: {
      /** Format: int64 */
      dependency_bytes?: number;
      /** Format: int32 */
      errors_per_milestone: number;
      /** Format: int32 */
      pending_jobs_per_sponsor: number;
      /** Format: int32 */
      public_failures_per_milestone?: number;
      /** Format: int32 */
      requests_per_minute_per_address: number;
      /** Format: int32 */
      requests_per_minute_per_key: number;
      /** Format: int64 */
      stored_dependency_bytes_per_sponsor?: number;
      /** Format: int64 */
      stored_submission_bytes_per_sponsor: number;
      /** Format: int64 */
      stored_suite_bytes_per_sponsor: number;
      /** Format: int64 */
      submission_bytes: number;
      /** Format: int64 */
      suite_bytes: number;
    };
    Retention: {
      /**
       * Format: int64
       * @description How long suites and paid work are kept after their last vault has ended.
       */
      after_vault_seconds: number;
      /**
       * Format: int64
       * @description How long an upload is retained if no vault references it.
       */
      unfunded_seconds: number;
    };
    /** @description An [`Identity`] or a [`SuiteReport`] as JSON text, with the oracle's signature on it. */
    Signed: {
      oracle: string;
      signature: string;
      statement: string;
    };
    /** @description A dependency archive that the oracle stores. */
    StoredDependencies: {
      hash: components["schemas"]["Digest"];
      /**
       * Format: int64
       * @description The archive size in bytes.
       */
      size: number;
    };
    /** @description The result of an oracle's suite check. */
    SuiteReport: {
      /** Format: int32 */
      attempts: number;
      /** @description The hash of the packed `public/` part. */
      brief_hash: components["schemas"]["Digest"];
      dependencies_hash?: components["schemas"]["Digest"] | null;
      /** @description The test framework of a project suite. */
      framework?: string | null;
      isolation: string;
      limits: {
        [key: string]: unknown;
      };
      protection?: components["schemas"]["ProtectionCounts"] | null;
      /** @description The number of tests in the public run. */
      public_tests?: number | null;
      /** @description False if the suite has no reference solution. A suite whose reference solution fails is rejected. */
      reference_passed: boolean;
      runner: string;
      runtime: string;
      spec_hash: components["schemas"]["Digest"];
      sponsor: string;
      /** @description The number of tests that fail on the base. */
      target_tests?: number | null;
      tests: number;
      /** @description The version of each toolchain that the check used, by name. */
      toolchains?: {
        [key: string]: string;
      };
    };
    /** @enum {string} */
    Verdict: "pending" | "pass" | "fail" | "error" | "aborted";
  };
  responses: never;
  parameters: never;
  requestBodies: never;
  headers: never;
  pathItems: never;
}
export type $defs = Record<string, never>;
export interface operations {
  health: {
    parameters: {
      query?: never;
      header?: never;
      path?: never;
      cookie?: never;
    };
    requestBody?: never;
    responses: {
      200: {
        headers: {
          [name: string]: unknown;
        };
        content: {
          "text/plain": string;
        };
      };
      /** @description An error. If Retry-After is set, a retry may succeed. */
      default: {
        headers: {
          [name: string]: unknown;
        };
        content: {
          "application/json": components["schemas"]["ErrorBody"];
        };
      };
    };
  };
  readiness: {
    parameters: {
      query?: never;
      header?: never;
      path?: never;
      cookie?: never;
    };
    requestBody?: never;
    responses: {
      200: {
        headers: {
          [name: string]: unknown;
        };
        content: {
          "text/plain": string;
        };
      };
      /** @description An error. If Retry-After is set, a retry may succeed. */
      default: {
        headers: {
          [name: string]: unknown;
        };
        content: {
          "application/json": components["schemas"]["ErrorBody"];
        };
      };
    };
  };
  get_dependencies_status: {
    parameters: {
      query?: never;
      header?: never;
      path: {
        sponsor: string;
        hash: string;
      };
      cookie?: never;
    };
    requestBody?: never;
    responses: {
      200: {
        headers: {
          [name: string]: unknown;
        };
        content: {
          "application/json": components["schemas"]["StoredDependencies"];
        };
      };
      /** @description An error. If Retry-After is set, a retry may succeed. */
      default: {
        headers: {
          [name: string]: unknown;
        };
        content: {
          "application/json": components["schemas"]["ErrorBody"];
        };
      };
    };
  };
  upload_dependencies: {
    parameters: {
      query?: never;
      header?: never;
      path: {
        sponsor: string;
        hash: string;
      };
      cookie?: never;
    };
    requestBody: {
      content: {
        "application/x-tar": components["schemas"]["Archive"];
      };
    };
    responses: {
      200: {
        headers: {
          [name: string]: unknown;
        };
        content: {
          "application/json": components["schemas"]["StoredDependencies"];
        };
      };
      /** @description An error. If Retry-After is set, a retry may succeed. */
      default: {
        headers: {
          [name: string]: unknown;
        };
        content: {
          "application/json": components["schemas"]["ErrorBody"];
        };
      };
    };
  };
  draft_check: {
    parameters: {
      query?: never;
      header?: {
        /** @description `wait=SECONDS` long-polls a pending job for up to 25 seconds. */
        Prefer?: string;
      };
      path: {
        sponsor: string;
        spec_hash: string;
      };
      cookie?: never;
    };
    requestBody?: never;
    responses: {
      200: {
        headers: {
          [name: string]: unknown;
        };
        content: {
          "application/json": components["schemas"]["Check"];
        };
      };
      /** @description An error. If Retry-After is set, a retry may succeed. */
      default: {
        headers: {
          [name: string]: unknown;
        };
        content: {
          "application/json": components["schemas"]["ErrorBody"];
        };
      };
    };
  };
  upload_draft: {
    parameters: {
      query?: never;
      header?: {
        /** @description `wait=SECONDS` long-polls a pending job for up to 25 seconds. */
        Prefer?: string;
      };
      path: {
        sponsor: string;
        spec_hash: string;
      };
      cookie?: never;
    };
    requestBody: {
      content: {
        "application/x-tar": components["schemas"]["Archive"];
      };
    };
    responses: {
      200: {
        headers: {
          [name: string]: unknown;
        };
        content: {
          "application/json": components["schemas"]["Check"];
        };
      };
      /** @description An error. If Retry-After is set, a retry may succeed. */
      default: {
        headers: {
          [name: string]: unknown;
        };
        content: {
          "application/json": components["schemas"]["ErrorBody"];
        };
      };
    };
  };
  identity: {
    parameters: {
      query: {
        /** @description 32 random bytes, in hexadecimal. */
        challenge: string;
      };
      header?: never;
      path?: never;
      cookie?: never;
    };
    requestBody?: never;
    responses: {
      200: {
        headers: {
          [name: string]: unknown;
        };
        content: {
          "application/json": components["schemas"]["Signed"];
        };
      };
      /** @description An error. If Retry-After is set, a retry may succeed. */
      default: {
        headers: {
          [name: string]: unknown;
        };
        content: {
          "application/json": components["schemas"]["ErrorBody"];
        };
      };
    };
  };
  info: {
    parameters: {
      query?: never;
      header?: never;
      path?: never;
      cookie?: never;
    };
    requestBody?: never;
    responses: {
      200: {
        headers: {
          [name: string]: unknown;
        };
        content: {
          "application/json": components["schemas"]["Info"];
        };
      };
      /** @description An error. If Retry-After is set, a retry may succeed. */
      default: {
        headers: {
          [name: string]: unknown;
        };
        content: {
          "application/json": components["schemas"]["ErrorBody"];
        };
      };
    };
  };
  jobs: {
    parameters: {
      query?: never;
      header?: never;
      path: {
        vault: string;
        nonce: number;
      };
      cookie?: never;
    };
    requestBody?: never;
    responses: {
      200: {
        headers: {
          [name: string]: unknown;
        };
        content: {
          "application/json": components["schemas"]["Jobs"];
        };
      };
      /** @description An error. If Retry-After is set, a retry may succeed. */
      default: {
        headers: {
          [name: string]: unknown;
        };
        content: {
          "application/json": components["schemas"]["ErrorBody"];
        };
      };
    };
  };
  job: {
    parameters: {
      query?: never;
      header?: {
        /** @description `wait=SECONDS` long-polls a pending job for up to 25 seconds. */
        Prefer?: string;
      };
      path: {
        vault: string;
        nonce: number;
        /** @description The zero-based milestone index. */
        index: number;
        submission_hash: string;
      };
      cookie?: never;
    };
    requestBody?: never;
    responses: {
      200: {
        headers: {
          [name: string]: unknown;
        };
        content: {
          "application/json": components["schemas"]["Job"];
        };
      };
      /** @description An error. If Retry-After is set, a retry may succeed. */
      default: {
        headers: {
          [name: string]: unknown;
        };
        content: {
          "application/json": components["schemas"]["ErrorBody"];
        };
      };
    };
  };
  submit: {
    parameters: {
      query?: never;
      header?: {
        /** @description `wait=SECONDS` long-polls a pending job for up to 25 seconds. */
        Prefer?: string;
      };
      path: {
        vault: string;
        nonce: number;
        /** @description The zero-based milestone index. */
        index: number;
        submission_hash: string;
      };
      cookie?: never;
    };
    requestBody: {
      content: {
        "application/x-tar": components["schemas"]["Archive"];
      };
    };
    responses: {
      200: {
        headers: {
          [name: string]: unknown;
        };
        content: {
          "application/json": components["schemas"]["Job"];
        };
      };
      /** @description An error. If Retry-After is set, a retry may succeed. */
      default: {
        headers: {
          [name: string]: unknown;
        };
        content: {
          "application/json": components["schemas"]["ErrorBody"];
        };
      };
    };
  };
  suite_check: {
    parameters: {
      query?: never;
      header?: {
        /** @description `wait=SECONDS` long-polls a pending job for up to 25 seconds. */
        Prefer?: string;
      };
      path: {
        sponsor: string;
        spec_hash: string;
      };
      cookie?: never;
    };
    requestBody?: never;
    responses: {
      200: {
        headers: {
          [name: string]: unknown;
        };
        content: {
          "application/json": components["schemas"]["Check"];
        };
      };
      /** @description An error. If Retry-After is set, a retry may succeed. */
      default: {
        headers: {
          [name: string]: unknown;
        };
        content: {
          "application/json": components["schemas"]["ErrorBody"];
        };
      };
    };
  };
  upload_suite: {
    parameters: {
      query?: never;
      header?: {
        /** @description `wait=SECONDS` long-polls a pending job for up to 25 seconds. */
        Prefer?: string;
      };
      path: {
        sponsor: string;
        spec_hash: string;
      };
      cookie?: never;
    };
    requestBody: {
      content: {
        "application/x-tar": components["schemas"]["Archive"];
      };
    };
    responses: {
      200: {
        headers: {
          [name: string]: unknown;
        };
        content: {
          "application/json": components["schemas"]["Check"];
        };
      };
      /** @description An error. If Retry-After is set, a retry may succeed. */
      default: {
        headers: {
          [name: string]: unknown;
        };
        content: {
          "application/json": components["schemas"]["ErrorBody"];
        };
      };
    };
  };
  brief: {
    parameters: {
      query?: never;
      header?: never;
      path: {
        sponsor: string;
        spec_hash: string;
      };
      cookie?: never;
    };
    requestBody?: never;
    responses: {
      200: {
        headers: {
          [name: string]: unknown;
        };
        content: {
          "application/x-tar": components["schemas"]["Archive"];
        };
      };
      /** @description An error. If Retry-After is set, a retry may succeed. */
      default: {
        headers: {
          [name: string]: unknown;
        };
        content: {
          "application/json": components["schemas"]["ErrorBody"];
        };
      };
    };
  };
  download_dependencies: {
    parameters: {
      query?: never;
      header?: never;
      path: {
        sponsor: string;
        spec_hash: string;
      };
      cookie?: never;
    };
    requestBody?: never;
    responses: {
      200: {
        headers: {
          [name: string]: unknown;
        };
        content: {
          "application/x-tar": components["schemas"]["Archive"];
        };
      };
      /** @description An error. If Retry-After is set, a retry may succeed. */
      default: {
        headers: {
          [name: string]: unknown;
        };
        content: {
          "application/json": components["schemas"]["ErrorBody"];
        };
      };
    };
  };
  report: {
    parameters: {
      query?: never;
      header?: never;
      path: {
        sponsor: string;
        spec_hash: string;
      };
      cookie?: never;
    };
    requestBody?: never;
    responses: {
      200: {
        headers: {
          [name: string]: unknown;
        };
        content: {
          "application/json": components["schemas"]["Signed"];
        };
      };
      /** @description An error. If Retry-After is set, a retry may succeed. */
      default: {
        headers: {
          [name: string]: unknown;
        };
        content: {
          "application/json": components["schemas"]["ErrorBody"];
        };
      };
    };
  };
  collect: {
    parameters: {
      query: {
        /** @description The transaction that released the tranche. */
        release: string;
      };
      header?: never;
      path: {
        vault: string;
        nonce: number;
        /** @description The zero-based milestone index. */
        index: number;
        submission_hash: string;
      };
      cookie?: never;
    };
    requestBody?: never;
    responses: {
      200: {
        headers: {
          [name: string]: unknown;
        };
        content: {
          "application/x-tar": components["schemas"]["Archive"];
        };
      };
      /** @description An error. If Retry-After is set, a retry may succeed. */
      default: {
        headers: {
          [name: string]: unknown;
        };
        content: {
          "application/json": components["schemas"]["ErrorBody"];
        };
      };
    };
  };
}
