"""The page that the browser benchmarks visit: a form above a 200-row table."""

ROWS = "".join(f"<tr><td>{n}<td>Green tea, 250 g<td><a href=#{n}>Details</a>" for n in range(200))
PAGE = (
    "<!doctype html><title>Orders</title><h1>Orders</h1><input id=note> "
    "<button id=save onclick=\"saved.textContent = 'Saved ' + note.value\">Save</button>"
    f"<p id=saved>Nothing</p><table>{ROWS}</table>"
)
