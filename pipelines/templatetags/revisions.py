from django import template

from pipelines.queries import sync_state

register = template.Library()

register.simple_tag(sync_state)
