- id: ncfair-check
  name: ncfair check
  description: Run the rule checks and claims of .rule files. Needs no data.
  entry: ncfair check --rules-only
  language: python
  files: \.rule$
  require_serial: true
- id: ncfair-fmt
  name: ncfair fmt
  description: Format .rule files.
  entry: ncfair fmt
  language: python
  files: \.rule$
