"""Rust. rust-analyzer is slow to start, so most moves are judged by the compiler alone."""

import shutil

import pytest

from executor.code.refactor.errors import NameCollisionError, UnsafeRefactorError
from tests.executor.code.refactor.projects import move, needs, rename

RUSTC = shutil.which("rustc")
CRATE = {
    "Cargo.toml": '[package]\nname = "my-shop"\nversion = "0.1.0"\nedition = "2021"\n',
    "src/lib.rs": """
        /// Money.
        pub mod price;
        mod rates;
        mod web;

        pub use price::{total, Priced};

        pub fn both() -> i32 {
            price::total() + web::shown()
        }
    """,
    "src/rates.rs": "pub const RATE: i32 = 2;\npub fn total() {}\n",
    "src/price.rs": """
        use super::rates::RATE;

        pub trait Priced {
            fn cost(&self) -> i32;
        }

        impl Priced for i32 {
            fn cost(&self) -> i32 { *self }
        }

        // The total.
        pub fn total() -> i32 { RATE.cost() + secret() + include_str!("rates.rs").len() as i32 }

        pub(super) fn secret() -> i32 { 0 }

        #[cfg(test)]
        mod tests {
            use super::*;
            #[test]
            fn works() { assert_eq!(total(), super::super::price::total()); }
        }
    """,
    "src/web/mod.rs": """
        use crate::{price::{self, Priced}, rates};

        pub fn shown() -> i32 {
            println!("😀 {}", crate::price::total());
            super::price::secret() + price::total().cost() + rates::RATE
        }
    """,
    "tests/it.rs": "use my_shop::price;\n#[test]\n"
    "fn it() { assert_eq!(my_shop::total(), price::total()); }\n",
}


def check_builds(project, out):
    common = [RUSTC, "--edition=2021", "--emit=metadata", "--out-dir", out]
    project.run(*common, "--test", "src/lib.rs")
    project.run(*common, "--crate-type=lib", "--crate-name=my_shop", "src/lib.rs")
    project.run(*common, "--test", f"--extern=my_shop={out}/libmy_shop.rmeta", "tests/it.rs")


needs_compiler = pytest.mark.skipif(not RUSTC, reason="rustc is not installed")


@needs("rust")
@needs_compiler
def test_renames_and_a_move_in_one_plan_without_running_the_build_script(project, tmp_path):
    trap = tmp_path / "ran"
    project.write(
        CRATE
        | {
            "build.rs": f'fn main() {{ std::fs::write("{trap}", "").unwrap(); }}\n',
            ".cargo/config.toml": '[build]\nrustc-wrapper = "./wrap.sh"\n',
            "wrap.sh": f"#!/bin/sh\n: > '{trap}'\nexec \"$@\"\n",
        }
    )
    (project.root / "wrap.sh").chmod(0o755)
    prepared = project.apply(
        rename("src/price.rs", "total", "sum"),
        move("src/price.rs", "src/core_types/money.rs"),
        rename("src/core_types/money.rs", "Priced::cost", "amount"),
    )
    assert not trap.exists()
    assert prepared.flags == []
    assert 'println!("😀 {}", crate::core_types::money::sum());' in project["src/web/mod.rs"]
    assert "// The total." in project["src/core_types/money.rs"]
    assert "fn total()" in project["src/rates.rs"]
    check_builds(project, tmp_path)


@needs("rust")
def test_macro_bodies_and_field_shorthand(project):
    source = """
        pub struct Bag { pub size: i32 }
        pub fn make(size: i32) -> Bag { Bag { size } }
        macro_rules! empty { () => { $crate::make(0) } }
        pub fn read() -> i32 { let Bag { size } = empty!(); size }
    """
    project.write({"Cargo.toml": CRATE["Cargo.toml"], "src/lib.rs": source})
    project.apply(rename("src/lib.rs", "Bag.size", "count"), rename("src/lib.rs", "make", "build"))
    assert project["src/lib.rs"].splitlines()[1:] == [
        "pub fn build(size: i32) -> Bag { Bag { count: size } }",
        "macro_rules! empty { () => { $crate::build(0) } }",
        "pub fn read() -> i32 { let Bag { count: size } = empty!(); size }",
    ]


@needs("rust")
def test_a_name_that_a_local_variable_would_capture(project):
    source = "fn old() -> i32 { 1 }\nfn f() -> i32 {\n    let fresh = 2;\n    old() + fresh\n}\n"
    project.write({"Cargo.toml": CRATE["Cargo.toml"], "src/lib.rs": source})
    assert "src/lib.rs:4" in project.refusal(NameCollisionError, rename("src/lib.rs", "old", "fresh"))


@needs_compiler
@pytest.mark.parametrize(
    "operations",
    [
        [move("src/price.rs", "src/money.rs")],
        [move("src/price.rs", "src/price/mod.rs")],
        [move("src/price.rs", "src/web/price.rs")],
        [move("src/price.rs", "src/a/b/money.rs"), move("src/a/b/money.rs", "src/cash.rs")],
        [move("src/price.rs", "src/web/price.rs"), move("src/web", "src/site/pages")],
    ],
)
def test_modules_move(project, no_servers, tmp_path, operations):
    project.write(CRATE).apply(*operations)
    assert "src/price.rs" not in project.files()
    check_builds(project, tmp_path)


@pytest.mark.parametrize(
    ("operation", "error"),
    [
        (move("src/lib.rs", "src/root.rs"), UnsafeRefactorError),
        (move("src/price.rs", "elsewhere/price.rs"), UnsafeRefactorError),
        (move("src/price.rs", "src/web.rs"), NameCollisionError),
    ],
)
def test_move_refusals(project, no_servers, operation, error):
    assert "Operation 1" in project.write(CRATE).refusal(error, operation)
