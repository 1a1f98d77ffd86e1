"""Encrypts the recognisable passwords that earlier releases stored in walkthroughs and trials."""

from copy import deepcopy
from typing import Any

from django.db import migrations

from executor.browser import Redactor, literal, names_user, password_name
from ricefactor.checks.passwords import sealed, unsealed
from ricefactor.lib.sealing import seal


def _reached_by_tab(steps: list[Any]) -> list[dict[str, Any]]:
    """Return the parameters of the steps that type a password after a user name and Tab.

    Such steps name no field. The user name went into a field that says so, or into one that had the focus
    already, and no third field follows.
    """
    found, follows_user, fields = [], True, list[list[dict[str, Any]]]([[]])
    for step in [*steps, {"action": ""}]:
        given = step.get("parameters") or {}
        if step["action"] == "TYPE_TEXT" and not given.get("selector"):
            fields[-1].append(given)
        elif step["action"] == "PRESS_KEY" and given.get("key") == "Tab":
            fields.append([])
        elif step["action"] != "PRESS_KEY" or given.get("key") == "Enter":
            if follows_user and len(filled := [field for field in fields if field]) == 2:
                found += filled[1]
            follows_user, fields = names_user(given.get("selector") or "user"), [[]]
    return found


def _sealed(plan: dict[str, Any]) -> tuple[dict[str, Any], dict[str, str]]:
    """Return the plan with its passwords encrypted, and those passwords."""
    plan = deepcopy(plan)
    passwords = plan.setdefault("passwords", {})
    for given in _reached_by_tab(plan["steps"]):
        if value := literal(str(given["text"])):
            name = password_name({*passwords, *(plan.get("variables") or ())})
            passwords[name], given["text"] = value, f"${{{name}}}"
    plan = sealed(plan)
    return plan, unsealed(plan)["passwords"]


def _hide_in_log(apps: Any, runs: Any, redactor: Redactor) -> None:
    for line in apps.get_model("runs", "LogLine").objects.filter(run__in=runs).iterator():
        if (text := redactor.text(line.text)) != line.text:
            line.text = text
            line.save(update_fields=["text"])


def seal_passwords(apps: Any, _: Any) -> None:
    """Also hides them in the step titles and logs of past runs. The audit log cannot be rewritten."""
    for walkthrough in apps.get_model("checks", "Walkthrough").objects.all():
        walkthrough.plan, passwords = _sealed(walkthrough.plan)
        if not passwords:
            continue
        walkthrough.save(update_fields=["plan"])
        redactor = Redactor(typed=passwords.values())
        comparisons = apps.get_model("checks", "Comparison").objects.filter(
            name=walkthrough.name, artifact__repository=walkthrough.repository_id
        )
        for comparison in comparisons.iterator():
            for step in comparison.report.get("steps", ()):
                step |= {
                    key: redactor.data(step[key]) for key in ("title", "changes", "unseen") if key in step
                }
            comparison.output = redactor.text(comparison.output)
            comparison.save(update_fields=["report", "output"])
        _hide_in_log(apps, comparisons.values("run"), redactor)
    for session in apps.get_model("browser", "Session").objects.exclude(tried=None).iterator():
        plan, passwords = _sealed({"steps": session.gestures})
        if passwords:
            session.gestures, session.sealed_passwords = plan["steps"], seal(passwords)
            session.save(update_fields=["gestures", "sealed_passwords"])
            _hide_in_log(apps, [session.run_id], Redactor(typed=passwords.values()))


class Migration(migrations.Migration):
    dependencies = [("browser", "0003_trial_passwords"), ("checks", "0003_proof_and_review")]

    operations = [migrations.RunPython(seal_passwords, migrations.RunPython.noop)]
