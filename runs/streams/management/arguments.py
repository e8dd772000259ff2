"""The flags of `headrace stream`."""

from collections.abc import Mapping
from typing import Any

from django.core.management.base import CommandParser

from pipelines.management.targets import add_target_arguments
from pipelines.spec.streams.definition import CHUNK_ROWS, Definition


def add_verbs(parser: CommandParser) -> None:
    verbs = parser.add_subparsers(dest="verb", required=True)
    create = verbs.add_parser("create", help="define a stream, without starting it")
    start = verbs.add_parser("start", help="start or resume it, as a process of its own")
    listing = verbs.add_parser("list", help="each stream's status, lag and last progress")
    logs = verbs.add_parser("logs", help="its log, as JSON lines")
    stop = verbs.add_parser("stop", help="take a checkpoint, and stop it")
    delete = verbs.add_parser("delete", help="delete a stopped stream, with its checkpoint and log")
    replay = verbs.add_parser(
        "replay",
        help="read a source once, closing every window at its end",
        description="Give SQL and --from, or the name of a stream. A stream's rows are printed, and its "
        "sink and checkpoint are left alone.",
    )
    for verb in (create, start, logs, stop, delete):
        verb.add_argument("name", metavar="NAME")
    create.add_argument("sql", metavar="SQL", help="one SELECT, whose FROM names the source")
    replay.add_argument("sql", metavar="SQL|NAME")
    for verb in (create, replay):
        _add_definition(verb, needs_source=verb is create)
    for verb in (create, start, listing, logs, stop, delete, replay):
        add_target_arguments(verb)
    listing.add_argument("--json", action="store_true", help="print an array of objects")
    logs.add_argument("-f", "--follow", action="store_true", help="keep printing what is added")
    logs.add_argument("-n", "--lines", type=int, default=100, metavar="N", help="default: the last 100")
    logs.add_argument("--malformed", action="store_true", help="the messages that were set aside")
    delete.add_argument("--abandon", action="store_true", help="forget a stream whose host is gone")


def given_flags(options: Mapping[str, Any]) -> dict[str, Any]:
    flags = ("sink", "checkpoint_every", "watermark_delay", "dimensions", "schema", "schema_registry")
    return {flag: options[flag] for flag in (*flags, "progress_interval") if options[flag] is not None}


def definition_of(name: str, options: Mapping[str, Any]) -> Definition:
    return Definition.from_flags(name, options["sql"], options["source"], **given_flags(options))


def _add_definition(verb: CommandParser, *, needs_source: bool) -> None:
    add = verb.add_argument
    add(
        "--from",
        dest="source",
        required=needs_source,
        default="",
        metavar="URL",
        help="kafka://broker/topic, or file://path.ndjson",
    )
    add(
        "--to",
        dest="sink",
        metavar="URL",
        help="kafka://broker/topic or table://layer.table; default: the log",
    )
    add(
        "--checkpoint-every",
        type=int,
        metavar="N",
        help=f"chunks of {CHUNK_ROWS} rows; default: 100",
    )
    add("--watermark-delay", metavar="INTERVAL", help="how late a row may be, such as '5 seconds'")
    add(
        "--dimension",
        dest="dimensions",
        action="append",
        metavar="NAME=URL",
        help="a table to look rows up in; repeatable",
    )
    add(
        "--schema-registry",
        metavar="URL",
        help="for Avro or JSON that is framed with a schema's id",
    )
    add("--schema", metavar="FILE", help="an .avsc file, for plain Avro")
    add(
        "--progress-interval",
        metavar="INTERVAL",
        help="default: '10 seconds'; '0 seconds' for none",
    )
