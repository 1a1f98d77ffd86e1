"""The set-up command has the network, so it never runs on a waiting proposal that another is stacked on."""

from ricefactor.approvals.actions import approve
from ricefactor.artifacts.models import Artifact
from ricefactor.checks import actions, configuration
from ricefactor.checks.results import results_of
from ricefactor.runs.actions import await_run


def test_a_parent_is_set_up_only_once_it_is_approved(check, clone, owner, teammate, repo):
    configuration.save_environment(owner, repo, setup_command="cat requirements.txt > installed || true")
    check("echo installed: $(cat installed)")
    for files in ({"requirements.txt": "left-pad\n"}, {"other.txt": "other\n"}):
        clone.commit("Change", files)
        clone.propose()
    parent, child = Artifact.objects.order_by("created_at")

    def result():
        for run in [*parent.runs.all(), *child.runs.all()]:
            await_run(run, 120)
        [found] = results_of(child)
        return found.output.strip(), found.outdated

    assert (child.parent, result()) == (parent, ("installed:", ["requirements.txt"]))
    approve(teammate, parent, parent.digest)
    actions.run_again(teammate, child)
    assert result() == ("installed: left-pad", [])
