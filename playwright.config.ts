import { defineConfig } from "@playwright/test";

export default defineConfig({
  testMatch: ["app/**/*.test.ts", "clients/typescript/tests/*.test.ts", "migrations/*.test.ts"],
  testIgnore: ["**/node_modules/**", "**/target/**"],
  // Tests in a worker share one localnet, and some advance its clock.
  workers: 1,
  // Timeouts are sized for a heavily loaded machine. They do not delay a passing test.
  timeout: 900_000,
  expect: { timeout: 90_000 },
  forbidOnly: true,
  reporter: "list",
  use: { actionTimeout: 90_000, timezoneId: "Europe/Berlin", screenshot: "only-on-failure" },
});
