import { defineConfig } from 'vitest/config'

export default defineConfig(({ mode }) => ({
  test: {
    include: [mode === 'kafka' ? 'test/kafka/*.kafka.ts' : '{test,loadtest}/**/*.test.ts'],
    globalSetup: 'test/harness/global-setup.ts',
    // Tests assert behaviour, never speed, so these limits only have to catch a hang.
    testTimeout: 120_000,
    hookTimeout: 600_000,
    maxWorkers: 2,
  },
}))
