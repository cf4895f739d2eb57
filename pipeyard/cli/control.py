"""The commands that act on live runs."""

from pipeyard.cli import text
from pipeyard.cli.access import Access
from pipeyard.errors import UnavailableError
from pipeyard.pipeline import ids
from pipeyard.settings import load_settings


def cancel(name: str, force: bool, as_json: bool) -> None:
    access = Access(load_settings())
    record = access.find(name)
    run = access.state(record)
    words = f"had already ended: {run.status}"
    if not run.status.is_final:
        header = record.header()
        if (engine := access.engine_of(record, header)) is None:
            remedy = (
                f"cancel it on {header.owner.host}" if header.owner else "set PIPEYARD_REDIS_URL"
            )
            raise UnavailableError(f"run {ids.short(run.id)} is out of reach from here; {remedy}")
        engine.cancel(run.id, "cancelled by `pipeyard cancel`", force=force)
        run = access.state(record)
        words = f"is {run.status}" if run.status.is_final else "is being cancelled"
    if as_json:
        text.print_json(run)
    else:
        text.echo(f"run {ids.short(run.id)} {words}")
