artifact_type: ScaffoldPlan
artifact_version: "1.0"
payload:
  files:
    - {path: shop/orders.py, kind: source, description: Turns a basket into an order.}
    - {path: tests/test_orders.py, kind: test, description: Totals and delivery for whole orders.}
    - {path: docs/orders.md, kind: doc, description: How an order moves from basket to parcel.}
