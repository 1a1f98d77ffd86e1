"""What a session may use: pre-approved hosts, secrets and a saved login. It may never reach the dashboard."""

import os
import re
from collections.abc import Callable
from functools import partial
from typing import Any

from django.db import transaction
from django.db.models import Q

from executor.browser import (
    DEFAULT_NAME_TEMPLATE,
    BrowserError,
    HostPattern,
    PageOptions,
    SessionConfig,
    endpoint,
    uncovered,
)
from ricefactor.accounts.models import User
from ricefactor.artifacts.models import Artifact
from ricefactor.audit.actions import record
from ricefactor.lib import environment
from ricefactor.lib.errors import Invalid, Refusal
from ricefactor.lib.home import home_path
from ricefactor.lib.sealing import unseal
from ricefactor.screenshots.conf import ScreenshotSettings
from ricefactor.sessions.conf import BrowserSettings
from ricefactor.sessions.models import AllowedHost, PlanLogin, SavedLogin, Secret, Session


def dashboard_hosts() -> list[str]:
    """The dashboard's public address, and its port on every address of this machine."""
    hosts, noted = [], home_path() / "url"
    if public := endpoint(environment.text("RICEFACTOR_URL", "")):
        hosts.append(str(HostPattern(public[0], str(public[1]))))
    if noted.exists() and (listening := endpoint(noted.read_text().strip())):
        hosts.append(f"localhost:{listening[1]}")
    return hosts


def hosts_are_allowed(session: Session) -> bool:
    """Whether an admin has allowed every host of the session."""
    rules = AllowedHost.objects.filter(_in_scope(session))
    return not uncovered(session.hosts, [host for rule in rules for host in rule.hosts.split()])


def configure(session: Session) -> SessionConfig:
    """Build the browser's configuration for a session. Refuse if a secret or login is not available."""
    supplied = unseal(session.sealed_secrets) if session.sealed_secrets else {}
    secrets = {
        name: supplied[name] if name in supplied else _secret(session, name) for name in session.secret_names
    }
    options = PageOptions.model_validate(session.options)
    if options.screenshots.name_template == DEFAULT_NAME_TEMPLATE:
        options.screenshots.name_template = ScreenshotSettings.load().screenshot_name_template
    try:
        return options.configure(
            browser=options.browser or BrowserSettings.load().browser_engine,
            secrets=secrets,
            storage_state=_login(session) if session.login else None,
            forbidden_hosts=dashboard_hosts(),
        )
    except BrowserError as error:
        raise Invalid(error.code, error.message) from None


def missing_grants(session: Session) -> list[str]:
    """A sentence for each secret, and for a saved login, that the session would not get."""
    lookups: list[Callable[[], object]] = [partial(_secret, session, name) for name in session.secret_names]
    if session.login:
        lookups.append(partial(_login, session))
    missing = []
    for lookup in lookups:
        try:
            lookup()
        except Refusal as refusal:
            missing.append(str(refusal))
    return missing


def login_owner(session: Session) -> User:
    """Return the user whose saved login the session uses."""
    return plan_login_owner(session.plan) if session.plan else session.owner


def plan_login_owner(plan: Artifact) -> User:
    """Return the plan's author or, for an unchanged recording of another user's session, that user."""
    lent = PlanLogin.objects.filter(plan=plan, digest=plan.digest).first()
    return lent.owner if lent else plan.author


@transaction.atomic
def save_grant(actor: User, grant: AllowedHost | Secret) -> None:
    """Add or change allowed hosts or a stored secret."""
    actor.require_admin("change what browser sessions may use")
    grant.save()
    _record_grant(actor, grant, "saved")


@transaction.atomic
def remove_grant(actor: User, grant: AllowedHost | Secret | SavedLogin) -> None:
    """Remove allowed hosts, a stored secret or a saved login. Sessions that are open keep what they have."""
    if not (isinstance(grant, SavedLogin) and grant.owner == actor):
        actor.require_admin("change what browser sessions may use")
    _record_grant(actor, grant, "removed")
    grant.delete()


def _record_grant(actor: User, grant: AllowedHost | Secret | SavedLogin, verb: str) -> None:
    noun = str(grant._meta.verbose_name)
    action = f"{noun.replace(' ', '_')}.{verb}"
    record(action, actor, f"{noun.capitalize()} {verb}: {grant}", subject=grant, hosts=grant.hosts)


def _in_scope(session: Session) -> Q:
    return Q(repository=None) | Q(repository=session.repository_id)


def _secret(session: Session, name: str) -> str:
    """Look up a secret. Only a plan, whose steps a person has reviewed, may read one from the environment."""
    variable = f"RICEFACTOR_BROWSER_SECRET_{re.sub(r'[^A-Z0-9]', '_', name.upper())}"
    if session.plan_id and os.environ.get(variable):
        return os.environ[variable]
    stored = Secret.objects.filter(_in_scope(session), name=name)
    for secret in sorted(stored, key=lambda secret: (secret.repository_id is None, -secret.pk)):
        if not uncovered(session.hosts, secret.hosts.split()):
            return str(unseal(secret.sealed_value))
    alternative = f", or set {variable} where the plan runs" if session.plan_id else ""
    message = (
        f"There is no secret {name} for {', '.join(session.hosts)}. Store "
        f"it under Browser access{alternative}."
    )
    raise Invalid("SECRET_NOT_FOUND", message)


def _login(session: Session) -> dict[str, Any]:
    owner = login_owner(session)
    login = SavedLogin.objects.filter(owner=owner, name=session.login).first()
    if login is None:
        raise Invalid("LOGIN_NOT_FOUND", f"{owner} has no saved login named {session.login}.")
    if beyond := uncovered(session.hosts, login.hosts):
        message = (
            f"The login {login} was saved for {', '.join(login.hosts)}, and not for {', '.join(beyond)}."
        )
        raise Refusal("HOST_NOT_ALLOWED", message)
    return dict(unseal(login.sealed_state))
