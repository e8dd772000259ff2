import json
from dataclasses import dataclass
from datetime import datetime
from itertools import groupby

from django.db.models import QuerySet

from console.accounts.actors import Actor
from console.accounts.roles import Permission
from console.errors import NotFound
from console.projects.models import Environment
from pipelines.plane.streams.progress import Progress
from pipelines.spec.suggestions import did_you_mean
from pipelines.tables.access import access_of
from runs.streams.models import Stream


@dataclass(frozen=True)
class LogLine:
    at: datetime | None
    event: str
    text: str


def visible_streams(actor: Actor) -> QuerySet[Stream]:
    streams = Stream.objects.filter(actor.sees("environment__project"))
    return streams.select_related("environment__project").order_by("name")


def get_stream(actor: Actor, name: str, environment: Environment | None = None) -> Stream:
    streams = (
        visible_streams(actor).filter(environment=environment) if environment else visible_streams(actor)
    )
    if name.isprintable() and (stream := streams.filter(name=name).first()):
        return stream
    hint = did_you_mean(name, list(streams.values_list("name", flat=True)))
    raise NotFound(f"There is no stream {name!r}. {hint or '`headrace stream list` names them.'}".strip())


def may_see_rows(stream: Stream, actor: Actor) -> bool:
    """Its log and its errors can quote messages."""
    if not actor.can(Permission.QUERY, stream.environment.project):
        return False
    return not stream.table or not access_of(actor, stream.environment).to(stream.table).limits_anything


def remarks_on(stream: Stream, now: datetime, *, quotes_rows: bool = True) -> list[str]:
    """What someone should know beyond its figures, apart from a hold."""
    progress, remarks = stream.progress, []
    if stream.is_unreported(now):
        where = f"Start a worker on {stream.host}" if stream.host else "Start `headrace up`"
        remarks.append(f"Nothing reports on it, so it may no longer be {stream.status}. {where}.")
    if stream.error:
        error = (
            stream.error
            if quotes_rows
            else "It ended with an error, which may quote rows that you may not query."
        )
        remarks.append(
            f"{error} A worker tries it again, less often each time." if stream.is_wanted else error
        )
    if stream.is_running and progress.warning:
        remarks.append(progress.warning)
    if progress.absent_fields and progress.rows_in:
        remarks.append(remark_on_absent(progress))
    return remarks


def remark_on_absent(progress: Progress) -> str:
    return f"No message has had {', '.join(progress.absent_fields)}. Check the spelling in the SQL."


def log_of(stream: Stream) -> list[LogLine]:
    """Of progress lines in a row only the last, or they would bury the others."""
    lines = (_read(line) for line in stream.log.split("\n") if line)
    runs = ((event, list(run)) for event, run in groupby(lines, key=lambda line: line.event))
    return [line for event, run in runs for line in (run[-1:] if event == "progress" else run)]


def _read(line: str) -> LogLine:
    try:
        entry = json.loads(line)
        at, event = datetime.fromisoformat(entry.pop("time")), entry.pop("event")
    except (ValueError, KeyError, TypeError, AttributeError):  # cut short, or a library's own output
        return LogLine(None, "", line)
    if event == "progress":
        figures = {name: entry.get(name) for name in ("rows_in", "rows_out", "lag", "late_rows", "watermark")}
        text = ", ".join(
            f"{name.replace('_', ' ')} {value}" for name, value in figures.items() if value is not None
        )
        return LogLine(
            at,
            event,
            text + (f", wm held by partition {entry['held_by']}" if entry.get("held_by") is not None else ""),
        )
    return LogLine(at, event, entry.get("message") or json.dumps(entry.get("row", entry), ensure_ascii=False))
