version: "2"
linters:
  default: standard
  enable: [bodyclose, errorlint, misspell, nilerr, revive, unconvert, unparam]
  settings:
    misspell:
      ignore-rules: [rela] # ELF's name for relocations with addends
  exclusions:
    generated: strict
    presets: [std-error-handling]
formatters:
  enable: [gofmt]
