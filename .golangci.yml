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
        # Imports point down the layers of docs/architecture.md.
        base:
          files: ["!$test", "**/internal/{resource,settings,telemetry,turns}/*.go"]
          list-mode: lax
          deny: [{pkg: github.com/fedmoor/fedmoor/}]
          allow: [github.com/fedmoor/fedmoor/internal/settings]
        services:
          files: ["!$test", "**/internal/{azure,aks,federation,vault,access,kube,kubeconfig}/*.go"]
          list-mode: lax
          deny: [{pkg: github.com/fedmoor/fedmoor/}]
          allow:
            - github.com/fedmoor/fedmoor/internal/resource
            - github.com/fedmoor/fedmoor/internal/settings
            - github.com/fedmoor/fedmoor/internal/telemetry
            - github.com/fedmoor/fedmoor/internal/turns
            - github.com/fedmoor/fedmoor/internal/azure
            - github.com/fedmoor/fedmoor/internal/aks
            - github.com/fedmoor/fedmoor/internal/federation
            - github.com/fedmoor/fedmoor/internal/vault
            - github.com/fedmoor/fedmoor/internal/access
            - github.com/fedmoor/fedmoor/internal/kube
            - github.com/fedmoor/fedmoor/internal/kubeconfig
        policy:
          files: ["!$test", "**/internal/{policy,permissions}/*.go"]
          list-mode: lax
          deny: [{pkg: github.com/fedmoor/fedmoor/}]
          allow: [github.com/fedmoor/fedmoor/internal/resource, github.com/fedmoor/fedmoor/internal/policy]
        core:
          files: ["!$test", "**/internal/{reconcile,snapshot,record}/*.go"]
          deny:
            - pkg: github.com/fedmoor/fedmoor/internal/fleet$
            - pkg: github.com/fedmoor/fedmoor/internal/report$
            - pkg: github.com/fedmoor/fedmoor/internal/status$
            - pkg: github.com/fedmoor/fedmoor/internal/dashboard$
            - pkg: github.com/fedmoor/fedmoor/internal/doctor$
            - pkg: github.com/fedmoor/fedmoor/internal/manifest$
            - pkg: github.com/fedmoor/fedmoor/internal/estate$
            - pkg: github.com/fedmoor/fedmoor/internal/worker$
            - pkg: github.com/fedmoor/fedmoor/internal/api$
            - pkg: github.com/fedmoor/fedmoor/internal/app$
            - pkg: github.com/fedmoor/fedmoor/internal/store$
            - pkg: github.com/fedmoor/fedmoor/internal/notify$
            - pkg: github.com/fedmoor/fedmoor/internal/cli$
            - pkg: github.com/fedmoor/fedmoor/internal/remote$
            - pkg: github.com/fedmoor/fedmoor/handlers$
        views:
          files: ["!$test", "**/internal/{fleet,report,status,dashboard,doctor,manifest,estate}/*.go"]
          deny:
            - pkg: github.com/fedmoor/fedmoor/internal/worker$
            - pkg: github.com/fedmoor/fedmoor/internal/api$
            - pkg: github.com/fedmoor/fedmoor/internal/app$
            - pkg: github.com/fedmoor/fedmoor/internal/store$
            - pkg: github.com/fedmoor/fedmoor/internal/notify$
            - pkg: github.com/fedmoor/fedmoor/internal/cli$
            - pkg: github.com/fedmoor/fedmoor/internal/remote$
            - pkg: github.com/fedmoor/fedmoor/handlers$
        app:
          files: ["!$test", "**/internal/{worker,api,app,store,notify}/*.go"]
          deny:
            - pkg: github.com/fedmoor/fedmoor/internal/cli$
            - pkg: github.com/fedmoor/fedmoor/internal/remote$
            - pkg: github.com/fedmoor/fedmoor/handlers$
        simulator-has-no-product:
          files: ["!$test", "**/internal/sim/**"]
          list-mode: lax
          deny: [{pkg: github.com/fedmoor/fedmoor/, desc: the simulator is a second reading of Azure}]
          allow: [github.com/fedmoor/fedmoor/internal/sim, github.com/fedmoor/fedmoor/internal/bundle]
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
