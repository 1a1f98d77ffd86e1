from tests.executor.browser.conftest import step


def test_a_batch_stops_at_its_first_failure(browser, site):
    result = browser.run(
        "BATCH",
        steps=[
            step("OPEN_PAGE", url=site.page("<script>alert('hi')</script><p>one</p>")),
            step("CLICK_ELEMENT", selector="#gone", timeout=0),
            step("OPEN_PAGE", url=site.page("never", "/never")),
        ],
    )

    assert result.response.error.code == "SELECTOR_NOT_FOUND"
    assert [entry["success"] for entry in result.response.metadata["steps"]] == [True, False]
    assert result.response.metadata["dialogs"] == [{"type": "alert", "message": "hi"}]
    assert all(part.screenshot for part in result.steps)
    assert site.hits(f"{site.origin}/never") == 0


def test_a_condition_chooses_a_branch(browser):
    browser.show("<button id=banner onclick=this.remove()>Accept</button>")
    branches = {
        "condition": step("ASSERT_VISIBLE", selector="#banner"),
        "then": [step("CLICK_ELEMENT", selector="#banner")],
        "else": [step("SET_VARIABLE", variableName="seen", value="no")],
    }

    for holds, action in [(True, "CLICK_ELEMENT"), (False, "SET_VARIABLE")]:
        metadata = browser.ok("IF", **branches).metadata
        assert (metadata["condition"], metadata["steps"][0]["action"]) == (holds, action)


def test_a_broken_condition_is_an_error_and_not_a_no(browser):
    error = browser.error("IF", condition=step("ASSERT_VISIBLE", selector="p["), then=[step("RELOAD")])

    assert error.code == "INVALID_SELECTOR"


def test_parallel_steps_really_overlap(browser, site):
    # Each tab shows its word only once it has heard from the other.
    page = """<body><script>const channel = new BroadcastChannel('tabs');
        setInterval(() => channel.postMessage(location.search.slice(1)), 30);
        channel.onmessage = message => document.body.textContent = 'heard ' + message.data</script>"""
    url = site.page(page)
    branches = [
        step("BATCH", steps=[step("OPEN_PAGE", url=f"{url}?{me}"), step("WAIT", text=f"heard {other}")])
        for me, other in ("ab", "ba")
    ]

    tabs = browser.ok("PARALLEL", steps=branches).metadata["tabs"]

    assert [tab["url"] for tab in tabs] == ["about:blank", f"{url}?a", f"{url}?b"]
    assert (
        "same tab" in browser.error("PARALLEL", steps=[step("RELOAD", tab=1), step("RELOAD", tab=1)]).message
    )
