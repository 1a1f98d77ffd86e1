artifact_type: RefactorPlan
artifact_version: "1.0"
payload:
  goal: Give fmt a name that says what it formats.
  operations:
    - {type: rename_symbol, from: shop/money.py, symbol: fmt, to: format_price}
