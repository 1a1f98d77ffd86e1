"""Joins the base URL of a model with the path of a call, as the provider's own client would."""

import re
from urllib.parse import urlsplit, urlunsplit

from executor.agents.provider_tools import GEMINI, MESSAGES, Api

#: The end of a call's address. Consoles such as Azure's show the whole address, and people paste that.
_CALL = re.compile(r"/(chat/completions|responses|messages)$")


def provider_url(base_url: str, api: Api, path: str, parameters: list[str], root: str = "/v1") -> str:
    """Return the address at the provider for a call that the agent made to `path`, such as /v1/responses.

    OpenAI's clients take the API's version to be part of the base URL, so none is added, except that a bare
    host gets `root`. Anthropic's and Gemini's clients add the version, so a base URL's own is not repeated.
    The base URL's query is kept, and overrides the agent's `parameters` of the same names.
    """
    base = urlsplit(base_url)
    given = base.path.rstrip("/")
    prefix = _CALL.sub("", given)
    if api is MESSAGES or api is GEMINI:
        path = re.sub(r"/v1(alpha|beta)?$", "", prefix) + path
    else:
        path = (prefix if given else root) + path.removeprefix("/v1")
    fixed = [each for each in base.query.split("&") if each]
    names = {each.partition("=")[0] for each in fixed}
    query = [*fixed, *(each for each in parameters if each.partition("=")[0] not in names)]
    return urlunsplit((base.scheme, base.netloc, path, "&".join(query), ""))
