"""Go, with the real gopls. The projects import nothing, so building them is quick."""

import pytest

from executor.code.refactor.errors import NameCollisionError, UnsafeRefactorError
from tests.executor.code.refactor.projects import move, needs, rename

pytestmark = needs("go")

SHOP = {
    "go.mod": "module example.com/shop\n\ngo 1.21\n\ntoolchain go1.999.0\n",
    "cart/price.go": """
        package cart

        type Price struct{ Cents int }

        // Total gives the amount.
        func (p Price) §Total() int { return p.Cents }

        func Free() Price { return Price{Cents: 0} }
    """,
    "cart/cart.go": """
        package cart

        type Totaler interface{ §Total() int }

        type Bag struct{ Price Price }

        func (b Bag) §Total() int { return b.Price.§Total() }

        func New() Totaler {
        \tTotal := "😀"
        \t_ = Total
        \treturn Bag{Price: Free()}
        }
    """,
    "cart/sign.go": "package cart\n\nconst Sign = 1\n",
    "app/app.go": """
        package app

        import "example.com/shop/cart"

        var Sum = cart.New().§Total() + cart.Price{}.§Total()
    """,
    "app/only.go": 'package app\n\nimport (\n\tc "example.com/shop/cart"\n)\n\nvar Gift = c.Free()\n',
}


def check_builds(project):
    project.run("go", "build", "./...", GOTOOLCHAIN="local", GOFLAGS="-buildvcs=false")


def test_a_method_is_renamed_with_its_interface_and_the_other_implementations(project):
    prepared = project.renames_marked(SHOP, "cart/price.go", "Price.Total", "Amount")
    assert prepared.flags == []


def test_a_move_to_another_package_and_a_rename_after_it(project):
    project.write(SHOP).apply(
        move("cart/sign.go", "cart/signs.go"),
        move("cart/price.go", "cart/money/price.go"),
        rename("cart/money/price.go", "Free", "Zero"),
    )
    assert project["cart/money/price.go"].startswith("package money\n")
    assert "Bag{Price: money.Zero()}" in project["cart/cart.go"]
    assert (
        project["app/only.go"]
        == 'package app\n\nimport (\n\t"example.com/shop/cart/money"\n)\n\nvar Gift = money.Zero()\n'
    )
    check_builds(project)


def test_a_move_into_a_package_that_used_it_drops_the_qualifier(project):
    project.write(SHOP).apply(move("app/only.go", "cart/gift.go"))
    assert project["cart/gift.go"] == "package cart\n\nvar Gift = Free()\n"


def test_a_whole_package_moves(project):
    project.write(SHOP).apply(move("cart", "internal/basket"))
    assert "basket.New()" in project["app/app.go"]
    check_builds(project)


@pytest.mark.parametrize(
    ("extra", "cause"),
    [
        ("func (p Price) Half() int { return 0 }", "move both files"),
        ("var x = Price{}.secret", "would not compile"),
        ("var x = hidden", "unexported"),
        ("var Used = Free()", "import cycle"),
    ],
)
def test_moves_that_go_does_not_allow(project, extra, cause):
    price = "package cart\ntype Price struct{ secret int }\nvar hidden = 1\nfunc Free() int { return 0 }\n"
    price += "var Y = Used\n" if cause == "import cycle" else ""
    project.write({"go.mod": SHOP["go.mod"], "cart/price.go": price, "cart/x.go": f"package cart\n{extra}\n"})
    assert cause in project.refusal(UnsafeRefactorError, move("cart/price.go", "money/price.go"))


def test_a_collision_in_another_file_of_the_package(project):
    assert "conflict" in project.write(SHOP).refusal(
        NameCollisionError, rename("cart/price.go", "Free", "New")
    )


@pytest.mark.parametrize("symbol", ["Fast.Run", "Runner.Run"])
def test_types_that_meet_their_interface_only_in_another_package(project, symbol):
    files = {
        "go.mod": "module example.com/p\n\ngo 1.21\n",
        "job/job.go": """
            package job

            type Runner interface{ §Run() int }
            type Fast struct{}
            type Slow struct{}
            type Unrelated struct{}

            func (Fast) §Run() int { return 1 }
            func (Slow) §Run() int { return Fast{}.§Run() }
            func (Unrelated) Run() int { return 3 }
        """,
        "app/app.go": """
            package app

            import "example.com/p/job"

            var All = []job.Runner{job.Fast{}, job.Slow{}}
            var Sum = All[0].§Run() + job.Slow{}.§Run() + job.Unrelated{}.Run()
        """,
    }
    project.renames_marked(files, "job/job.go", symbol, "Start")
