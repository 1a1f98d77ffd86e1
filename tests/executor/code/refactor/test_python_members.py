"""Methods and attributes. In each project, exactly the names marked with § must change."""

import pytest

from tests.executor.code.refactor.projects import as_bytes, rename

JOBS = """
    class Job:
        def §run(self): ...
        def again(self): return self.§run()
        @classmethod
        def make(cls): return cls()
        def __enter__(self): return self
    class Fast(Job):
        def §run(self): return super().§run(), Job.§run(self)
    class Slow(Job):
        async def §run(self): ...
    class Tap:
        def run(self): ...
"""

USES = {
    "constructors": "Job().§run(); Fast.make().§run(); Tap().run(); subprocess.run([])",
    "iterators of the project's own": """
        class Queue:
            def __iter__(self): return self
            def __next__(self) -> Job: ...
            def run(self): ...
        next(Queue()).§run(), list(Queue())[0].§run(), max(Queue()).§run(), max(Queue(), Queue()).run()
    """,
    "reassignment": "x = Job()\nx.§run()\nx = Tap()\nx.run()",
    "annotations": """
        def f(a: Job, b: "Tap | None", c: t.Optional[Fast], d: dict[str, list[Slow]], e: type[Job]):
            a.§run(), b.run(), c.§run(), d["k"][0].§run(), e().§run()
            for key, jobs in d.items():
                [job.§run() for job in jobs]
    """,
    "call sites": """
        def one(x): x.§run()
        def two(y): y.run()
        one(Job()), two(y=Tap())
    """,
    "attributes and properties": """
        class Owner:
            def __init__(self, job):
                self.job, self.tap = job, Tap()
                self.queue = []
            @property
            def current(self): return self.job
            def go(self):
                self.queue.append(Fast())
                self.current.§run(), self.tap.run(), self.queue.pop().§run()
        Owner(Job())
    """,
    "returns and generators": """
        def pair(): return Job(), Tap()
        def many(): yield Job()
        a, b = pair()
        a.§run(), b.run(), next(many()).§run()
        with Job() as job: job.§run()
        for n, job in enumerate(many()): job.§run()
    """,
    "reflection": "getattr(Job(), '§run'); getattr(Tap(), 'run')",
    "isinstance": """
        def f(x):
            if isinstance(x, Job): x.§run()
            elif isinstance(x, Tap): x.run()
    """,
    "fixtures and mocks": """
        @pytest.fixture
        def job(): yield Job()
        def test(job):
            job.§run(), Mock(spec=Job).§run.assert_called()
            patch.object(Job, "§run"), patch.object(Tap, "run")
            patch("jobs.Fast.§run"), patch("jobs.Tap.run")
    """,
    "mixins": """
        import jobs as j
        class Logged:
            def §run(self): ...
        class Retrying:
            def retry(self): self.§run()
        class Both(Logged, Retrying, j.Job): pass
    """,
}
HEADER = "import subprocess, typing as t\nfrom jobs import *\n"


@pytest.mark.parametrize("case", USES)
@pytest.mark.parametrize("symbol", ["Job.run", "Fast.run"])
def test_overrides_and_their_uses_change_together(project, case, symbol):
    files = {"jobs.py": JOBS, "uses.py": HEADER + as_bytes(USES[case]).decode() + "\n"}
    assert project.renames_marked(files, "jobs.py", symbol, "start").flags == []


def test_a_protocol_goes_with_the_classes_that_fit_it(project):
    source = """
        from typing import Protocol
        class Store(Protocol):
            def §save(self): ...
            def load(self): ...
        class Disk:
            def §save(self): ...
            def load(self): ...
        class Game:
            def save(self): ...
        def f(store: Store): store.§save()
    """
    project.renames_marked({"a.py": source}, "a.py", "Disk.save", "put")


def test_classes_that_share_a_call_site_change_together_and_the_reviewer_is_told(project):
    source = """
        class Dog:
            def §speak(self): ...
        class Robot:
            def §speak(self): ...
        for thing in (Dog(), Robot()): thing.§speak()
    """
    prepared = project.renames_marked({"a.py": source}, "a.py", "Dog.speak", "talk")
    assert "Robot.speak (a.py:4)" in "\n".join(prepared.notes)


def test_fields_and_instance_attributes(project):
    source = """
        import dataclasses
        @dataclasses.dataclass
        class Box:
            §size: int
        class Crate(Box):
            __slots__ = ("§size",)
            def __init__(self, size): self.§size = size
        box = dataclasses.replace(Box(§size=1), §size=2)
        Crate(size=3).§size
        match box:
            case Box(§size=size): print(size)
    """
    project.renames_marked({"a.py": source}, "a.py", "Box.size", "volume")


def test_properties_and_their_setters(project):
    source = """
        class Box:
            @property
            def §size(self): ...
            @§size.setter
            def §size(self, size): ...
            length = §size
        Box().§size = 1
    """
    project.renames_marked({"a.py": source}, "a.py", "size", "volume")


def test_decorators_and_parametrized_cases_tell_an_objects_class(project):
    source = """
        class Job:
            def §run(self): ...
        class Tap:
            def run(self): ...
        def task(function): return Job()
        @task
        def nightly(): ...
        nightly.§run()
        @pytest.mark.parametrize("a, b", [(Job(), Tap())])
        def test(a, b): a.§run(), b.run()
    """
    assert project.renames_marked({"a.py": source}, "a.py", "Job.run", "start").flags == []


def test_an_attribute_with_a_computed_name_is_an_unknown_object(project):
    source = "class Job:\n    def §launch(self): ...\ngetattr(Job(), input()).§launch()\n"
    assert project.renames_marked({"a.py": source}, "a.py", "Job.launch", "start").flags == ["name_match"]


def test_an_unknown_object_is_judged_by_how_it_is_used_and_named(project):
    source = """
        class Job:
            def §run(self): ...
            def retry(self): ...
        class Tap:
            def run(self): ...
        def typed(work: Job, water: Tap): ...
        def used(x): x.§run(), x.retry()
        def named(work, water, job, other): work.§run(), water.run(), job.§run(), other.run()
    """
    assert project.renames_marked({"a.py": source}, "a.py", "Job.run", "start").flags == ["name_match"]


def test_an_unknown_object_is_matched_by_name_when_nothing_else_has_the_method(project):
    source = "class Job:\n    def §launch(self): ...\ndef f(x): x.§launch()\n"
    prepared = project.renames_marked({"a.py": source}, "a.py", "Job.launch", "start")
    assert prepared.flags == ["name_match"]
    assert "matched by name" in "\n".join(prepared.notes)


@pytest.mark.parametrize(
    ("name", "rival"), [("launch", "class Ship:\n    def launch(self): ...\n"), ("get", "")]
)
def test_an_unknown_object_is_left_and_listed_when_it_could_be_something_else(project, name, rival):
    project.write({"a.py": f"def f(x): x.{name}()\nclass Job:\n    def {name}(self): ...\n{rival}"})
    prepared = project.apply(rename("a.py", f"Job.{name}", "start"))
    assert project["a.py"].startswith(f"def f(x): x.{name}()\nclass Job:\n    def start(self)")
    assert prepared.flags == ["name_match"]
    assert any("Check these uses" in note and "a.py:1:" in note for note in prepared.notes)


def test_a_lambda_gets_the_elements_that_it_is_mapped_over(project):
    source = """
        class Square:
            def §area(self): ...
        class Field:
            def area(self): ...
        squares, fields = [Square()], [Field()]
        max(squares, key=lambda x: x.§area()), sorted(fields, key=lambda x: x.area())
        squares.sort(key=lambda x: x.§area())
        map(lambda x: x.§area(), squares), filter(lambda x: x.area(), fields)
    """
    assert project.renames_marked({"a.py": source}, "a.py", "Square.area", "size").flags == []


def test_objects_are_followed_into_lists_patterns_and_rest_parameters(project):
    source = """
        class Page:
            def §save(self): ...
        class Image:
            def save(self): ...
        def each(first, *rest):
            first.save(), [x.§save() for x in rest]
        each(Image(), Page(), Page())
        a, b = [], []
        a.extend([Page()])
        b += [Page()]
        a[0].§save(), b[0].§save(), ([Page()] + a)[0].§save()
        match unknown:
            case Page() as x: x.§save()
    """
    assert project.renames_marked({"a.py": source}, "a.py", "Page.save", "store").flags == []


def test_a_member_is_followed_through_a_built_in_base_that_lacks_it(project):
    source = """
        class Refused(ValueError):
            def §explain(self): ...
        def report(error: Exception, table: dict): return error.§explain(), table.explain()
    """
    assert project.renames_marked({"a.py": source}, "a.py", "Refused.explain", "why").flags == ["name_match"]


def test_mentions_in_strings_are_listed_before_those_in_prose(project):
    project.write({"a.py": 'def run():\n    "We run."  # run\n\nCODE = "a.run()"\n'})
    assert "(2):\n- a.py:4" in project.apply(rename("a.py", "run", "go")).notes[-1]
