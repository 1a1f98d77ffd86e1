"""Template tags for the sign-in pages: `{% load people %}`."""

from django import template

from ricefactor.people.sign_on import active_provider

register = template.Library()
register.simple_tag(active_provider)
