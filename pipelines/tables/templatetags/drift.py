from django import template

from pipelines.tables.queries import drifted_tables_of

register = template.Library()
register.simple_tag(drifted_tables_of)
