version: "2"

linters:
  default: standard
  enable:
    - copyloopvar
    - depguard
    - errorlint
    - exhaustive
    - forbidigo
    - funlen
    - gocritic
    - misspell
    - modernize
    - nolintlint
    - revive
    - unconvert
    - unparam
  settings:
    exhaustive:
      default-signifies-exhaustive: true
    funlen:
      lines: 80
      statements: -1
    misspell:
      ignore-rules: [dependants, dependant]
    forbidigo:
      forbid:
        - pattern: ^time\.(Now|Since|Until|Sleep|After|AfterFunc|Tick|NewTimer|NewTicker)$
          msg: processing reads no clock
    depguard:
      rules:
        workflow:
          files: ["**/internal/workflow/**"]
          deny:
            - {pkg: sluice/internal/presentation, desc: workflow imports no layer}
            - {pkg: sluice/internal/control, desc: workflow imports no layer}
            - {pkg: sluice/internal/processing, desc: workflow imports no layer}
            - {pkg: sluice/internal/interface, desc: workflow imports no layer}
            - {pkg: sluice/internal/data, desc: workflow imports no layer}
        processing:
          files: ["**/internal/processing/**"]
          deny:
            - {pkg: sluice/internal/presentation, desc: imports run downwards}
            - {pkg: sluice/internal/control, desc: imports run downwards}
            - {pkg: sluice/internal/interface, desc: sibling layers do not import one another}
            - {pkg: sluice/internal/data, desc: sibling layers do not import one another}
        pure:
          files: ["**/internal/processing/**", "**/internal/workflow/**", "!$test"]
          list-mode: lax
          allow: [net/url] # it only parses
          deny:
            - {pkg: os, desc: no I/O here}
            - {pkg: net, desc: no I/O here}
            - {pkg: log, desc: no I/O here}
            - {pkg: syscall, desc: no I/O here}
            - {pkg: sync, desc: no goroutines here}
        interface:
          files: ["**/internal/interface/**"]
          deny:
            - {pkg: sluice/internal/presentation, desc: imports run downwards}
            - {pkg: sluice/internal/control, desc: imports run downwards}
            - {pkg: sluice/internal/processing, desc: sibling layers do not import one another}
            - {pkg: sluice/internal/data, desc: sibling layers do not import one another}
        data:
          files: ["**/internal/data/**"]
          deny:
            - {pkg: sluice/internal/presentation, desc: imports run downwards}
            - {pkg: sluice/internal/control, desc: imports run downwards}
            - {pkg: sluice/internal/processing, desc: sibling layers do not import one another}
            - {pkg: sluice/internal/interface, desc: sibling layers do not import one another}
        control:
          files: ["**/internal/control/**"]
          deny:
            - {pkg: sluice/internal/presentation, desc: imports run downwards}
        presentation:
          files: ["**/internal/presentation/**"]
          deny:
            - {pkg: sluice/internal/interface, desc: go through control}
            - {pkg: sluice/internal/data, desc: go through control}
        cli:
          files: ["**/internal/presentation/cli/**", "**/internal/presentation/client/**"]
          deny:
            - {pkg: sluice/internal/control/engine, desc: the command line uses only the API}
        shipped:
          files: ["**/internal/**", "**/cmd/**", "!$test"]
          deny:
            - {pkg: sluice/test, desc: harnesses stay outside the binary}
            - {pkg: sluice/bench, desc: benchmarks stay outside the binary}
  exclusions:
    presets: [std-error-handling]
    rules:
      - path-except: internal/(processing|workflow)/
        linters: [forbidigo]

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [sluice]
