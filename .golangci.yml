version: "2"

run:
  build-tags: [e2e, bench]
  allow-parallel-runners: true

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - exhaustive
    - gocritic
    - intrange
    - misspell
    - modernize
    - nilerr
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usestdlibvars
    - usetesting
    - wastedassign
  settings:
    exhaustive:
      default-signifies-exhaustive: true
    nolintlint:
      require-explanation: true
      require-specific: true
    depguard:
      rules:
        product-has-no-simulator:
          files: ["!$test", "!**/internal/sim/**", "!**/internal/simtest/**", "!**/cmd/fedmoor-sim/**", "!**/e2e/**", "!**/bench/**"]
          deny:
            - pkg: github.com/fedmoor/fedmoor/internal/sim
              desc: the tested binary is the shipped binary
  exclusions:
    presets: [std-error-handling]

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/fedmoor/fedmoor]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
