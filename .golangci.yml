version: "2"
linters:
  default: standard
  disable:
    - govet # go vet runs by itself
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - gocritic
    - intrange
    - misspell
    - modernize
    - nilerr
    - nolintlint
    - revive
    - thelper
    - unconvert
    - unparam
    - usetesting
    - wastedassign
  settings:
    # Imports point down the layout in docs/architecture.md. Within a layer, the compiler refuses a cycle.
    depguard:
      rules:
        ground:
          list-mode: lax
          files: ["**/internal/table/**", "**/internal/quantity/**", "**/internal/spare/**", "**/internal/whole/**", "**/internal/turns/**", "**/internal/udp/**", "**/internal/packet/**", "**/internal/sniff/**", "**/internal/network/**", "!$test"]
          deny: [{pkg: github.com/qoescope/qoescope/internal/}]
        learners:
          list-mode: lax
          files: ["**/internal/learn/**", "!$test"]
          deny: [{pkg: github.com/qoescope/qoescope/internal/}]
          allow:
            - github.com/qoescope/qoescope/internal/learn
            - github.com/qoescope/qoescope/internal/table
        measuring:
          list-mode: lax
          files: ["**/internal/flow/**", "**/internal/collect/**", "**/internal/subscriber/**", "!$test"]
          deny: [{pkg: github.com/qoescope/qoescope/internal/}]
          allow:
            - github.com/qoescope/qoescope/internal/packet
            - github.com/qoescope/qoescope/internal/sniff
            - github.com/qoescope/qoescope/internal/spare
            - github.com/qoescope/qoescope/internal/subscriber
            - github.com/qoescope/qoescope/internal/table
            - github.com/qoescope/qoescope/internal/udp
        methods:
          list-mode: lax
          files: ["**/internal/service/**", "**/internal/mos/**", "**/internal/kqi/**", "**/internal/radio/**", "**/internal/tier/**", "!$test"]
          deny:
            - pkg: github.com/qoescope/qoescope/internal/pipeline
            - pkg: github.com/qoescope/qoescope/internal/corpus
            - pkg: github.com/qoescope/qoescope/internal/store
            - pkg: github.com/qoescope/qoescope/internal/view
            - pkg: github.com/qoescope/qoescope/internal/report
            - pkg: github.com/qoescope/qoescope/internal/figure
            - pkg: github.com/qoescope/qoescope/internal/server
            - pkg: github.com/qoescope/qoescope/internal/cli
        pipeline:
          list-mode: lax
          files: ["**/internal/pipeline/**", "**/internal/corpus/**", "!$test"]
          deny:
            - pkg: github.com/qoescope/qoescope/internal/store
            - pkg: github.com/qoescope/qoescope/internal/view
            - pkg: github.com/qoescope/qoescope/internal/report
            - pkg: github.com/qoescope/qoescope/internal/figure
            - pkg: github.com/qoescope/qoescope/internal/server
            - pkg: github.com/qoescope/qoescope/internal/cli
        store:
          list-mode: lax
          files: ["**/internal/store/**", "!$test"]
          deny:
            - pkg: github.com/qoescope/qoescope/internal/view
            - pkg: github.com/qoescope/qoescope/internal/report
            - pkg: github.com/qoescope/qoescope/internal/figure
            - pkg: github.com/qoescope/qoescope/internal/server
            - pkg: github.com/qoescope/qoescope/internal/cli
        showing:
          list-mode: lax
          files: ["**/internal/view/**", "**/internal/report/**", "**/internal/figure/**", "!$test"]
          deny:
            - pkg: github.com/qoescope/qoescope/internal/server
            - pkg: github.com/qoescope/qoescope/internal/cli
        server:
          list-mode: lax
          files: ["**/internal/server/**", "!$test"]
          deny:
            - pkg: github.com/qoescope/qoescope/internal/cli
    errcheck:
      exclude-functions:
        - fmt.Fprintf
        - fmt.Fprintln
    nolintlint:
      require-explanation: true
      require-specific: true
    thelper:
      test:
        begin: false
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
