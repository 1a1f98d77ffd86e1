"""The fault that each kind of line gets. A sample's line says what to expect after `==>`, or gets none."""

import pytest

from executor.mutation import describe_fault, plan_faults

PYTHON = r"""
import os
TYPE_CHECKING = False
if TYPE_CHECKING:
    LIMIT = 1 + 2
__version__ = "1.0"
Row = dict[str, int]
T = TypeVar("T", covariant=True)
RETRY_DELAY = 5 * 60
FREE_FROM = 100  ==> `100` is `101`
NAME = re.compile(r"^\w+$")  ==> `r"^\w+$"` is `r"^\w+"`
@lru_cache(maxsize=1 + 1)
def price(é, n: Literal[1], *, timeout=30) -> int:
    "Docs."
    assert n > 0
    log.info("é %d", n + 1)
    self._logger.error(n + 1)
    warnings.warn("old", stacklevel=2)
    if n > 3 and verbose:
        print(n + 1)
    msg = f"{n + 1} items"
    if n >= 10 or é:  ==> `>=` is `>`
        raise ValueError(f"{n - 1} is too many", n + 1)  ==> `raise ValueError` is `ValueError`
    if é and n:  ==> `and` is `or`
        raise Problem from None  ==> `raise Problem from None` is removed
    if é not in known:  ==> `not in` is `in`
        raise NotImplementedError
    if n > most:  ==> `>` is `<`
        n = most  ==> `n = most` is removed
    least = a if a < b else b  ==> `<` is `>`
    size = n if n > 0 else -n  ==> `>` is `<`
    cost = fee if n < 0 else n  ==> `<` is `<=`
    both = n > 1 if é > 2 else x  ==> `n > 1` is `n >= 1`
    total = math.log(n) * rate  ==> `*` is `/`
    same = n * 1  ==> `1` is `2`
    label = "a b" + é  ==> `"a b" + é` is `None`
    word = é.strip()  ==> `.strip()` is removed
    away = abs(n)  ==> `abs(n)` is `n`
    today = date.today()  ==> `date.today()` is `None`
    word = fix(word)  ==> `word = fix(word)` is removed
    found = any(flags)  ==> `any` is `all`
    for each in items:
        if each.hidden:  ==> `each.hidden` is `not each.hidden`
            continue  ==> `continue` is `break`
        await store.save(each)  ==> `await store.save(each)` is removed
        break
    cache[n] = total
    time.sleep(n * 2)
    stream.close()
    n += 1  # pragma: no mutate
    send(
        to=owner,  ==> `to=owner,` is removed
        help="what it does",
    )
    return total  ==> `total` is `None`
class Shape(Base, total=False):
    def __repr__(self):
        return self.a + self.b
if __name__ == "__main__":
    main()
"""
TYPESCRIPT = r"""
import { a } from "a";
const fs = require("fs");
type Mode = 1 | true;
interface Shape { sides: 3 }
enum Colour { Red = 1 }
const HEX = /^[a-f]+/i;  ==> `/^[a-f]+/i` is `/^[a-f]+/`
const GAP = /\s+/g;  ==> `/\s+/g` is `/^$/g`
export function price(n: number, list: Array<0>, name = ""): number {
  console.log(n + 1);
  debug("n is %d", n * 2);
  if (process.env.NODE_ENV !== "production") check(n);
  const bufferSize = 64 * 1024;
  const big = list.some((each) => each > n);  ==> `each > n` is `each >= n`
  const rate = options.rate ?? base;  ==> `??` is `&&`
  const first = a ?? b ?? c;  ==> `a ?? b ?? c` is `undefined`
  if (n === 0) {  ==> `===` is `!==`
    throw new RangeError(`${n + 1}`);  ==> `throw new RangeError` is `new RangeError`
  }
  if (ready)  ==> `ready` is `!ready`
    start();  ==> `start();` is `{}`
  for (const each of list) count++;  ==> `++` is `--`
  const kept = n < low ? low : high < n ? high : n;  ==> `n < low` is `n > low`
  if (n > high) return high;  ==> `>` is `>=`
  const size = Math.log(n) - 2;  ==> `-` is `+`
  const copy = list.slice();  ==> `list.slice()` is `undefined`
  // Stryker disable next-line all
  total += n;
  await save(n);  ==> `await save(n)` is removed
  switch (name) {
    case "gold":  ==> `"gold"` is `""`
      break;
  }
  return total;  ==> `total` is `undefined`
}
module.exports = { price };
"""
JSX = r"""
export const Badge = ({ count }) => (
  <b
    className={count > 1 ? "many" : "one"}
    hidden={count < 1}  ==> `<` is `<=`
  >
    Items
  </b>
);
"""
GO = r"""
package shop
const (
    First = iota + 1
    Most = 10  ==> `10` is `11`
)
func Total(items []int) (int, error) {
    out := make([]int, 0, len(items)*2)
    mu.Lock()
    defer mu.Unlock()
    log.Printf("%d", len(items)+1)
    for i := 0; i < len(items); i++ {  ==> `<` is `<=`
        if err := check(i); err != nil {  ==> `!=` is `==`
            return 0, err  ==> `err` is `nil`
        }
        sum += items[i]  ==> `+=` is `-=`
        out = append(out, i)  ==> `out = append(out, i)` is removed
    }
    if sum > limit {  ==> `>` is `<`
        sum = limit  ==> `sum = limit` is removed
    }
    client := Client{
        Name: name,  ==> `Name: name,` is removed
        Timeout: 5 * time.Second,
    }
    panic(fmt.Sprint(sum + 1))  ==> `panic(fmt.Sprint(sum + 1))` is removed
    return sum, nil
}
func Larger(a, b int) int {
    if a > b {  ==> `>` is `<`
        return a  ==> `a` is `0`
    }
    return b  ==> `b` is `0`
}
func Known(name string) bool {
    return names.Has(name)  ==> `names.Has(name)` is `!names.Has(name)`
}
"""
RUST = r"""
use std::fmt;
pub fn total(items: &[u32], pair: (u32, [u8; 2])) -> Result<u32, String> {
    let mut out = Vec::with_capacity(items.len() * 2);
    let buffer = [0u8; 4096];
    log::debug!("{}", items.len() + 1);
    let first = pair.0;
    let step = 5u32;  ==> `5u32` is `6u32`
    for at in 1..items.len() {  ==> `..` is `..=`
        check(at)?;  ==> `check(at)?` is removed
    }
    if out.is_empty() {  ==> `out.is_empty()` is `!out.is_empty()`
        return Err(Empty);  ==> `return Err(Empty)` is removed
    }
    let most = if a > b { a } else { b };  ==> `>` is `<`
    Ok(sum)
}
fn name(&self) -> Option<String> {
    self.name.clone()  ==> `self.name.clone()` is `None`
}
impl fmt::Debug for Shop {
    fn fmt(&self) -> u8 { self.a + self.b }
}
#[tokio::test]
// A comment between the attribute and its item.
async fn adds() { check(1 + 1); }
#[cfg(all(test, unix))]
mod tests {
    fn helper(n: u8) -> u8 { n + 1 }
}
#[cfg(not(test))]
fn real(n: u8) -> u8 { n + 1 }  ==> `+` is `-`
"""


@pytest.mark.parametrize(
    ("path", "sample"),
    [("a.py", PYTHON), ("a.ts", TYPESCRIPT), ("a.jsx", JSX), ("a.tsx", JSX), ("a.go", GO), ("a.rs", RUST)],
    ids=lambda value: value if len(value) < 9 else "",
)
def test_each_line_gets_its_fault_or_none(path, sample):
    rows = [line.partition("  ==> ") for line in sample.split("\n")]
    source = "\n".join(code for code, _, _ in rows).encode()

    faults = plan_faults({path: source}, {path: range(1, len(rows) + 1)}, 1000)

    found = {(fault.line, describe_fault(fault.before, fault.after)) for fault in faults}
    assert found == {(number, words) for number, (_, _, words) in enumerate(rows, 1) if words}
