"""label."""

import contextlib
import os
from typing import Annotated

from typer import Option

from fewlabel.cli.flags import Device, PoolFlags, Seed, with_flag_groups
from fewlabel.cli.labelling import PoolPath, Who
from fewlabel.errors import FewlabelError


@with_flag_groups
def label(
    pool: PoolPath,
    flags: PoolFlags,
    port: Annotated[int, Option(min=0, max=65535, help="0 takes any free one.")] = 8417,
    host: Annotated[str, Option(help="The address to listen on. Any other needs a token.")] = "127.0.0.1",
    token: Annotated[str | None, Option(envvar="FEWLABEL_TOKEN", help="A secret that the link then carries.")] = None,
    no_browser: Annotated[bool, Option("--no-browser", help="Only print the link.")] = False,
    strategy: Annotated[str, Option(help="auto, random, entropy, or another strategy's name.")] = "auto",
    who: Who = None,
    seed: Seed = 0,
    device: Device = "cpu",
) -> None:
    """Label in a browser, alone or with others."""
    project = flags.open(pool, who=who, seed=seed, device=device)
    page = project.label(port=port, host=host, token=token, browser=False)
    try:
        if strategy != "auto":  # checking a name loads torch, which the page need not otherwise wait for
            page.choose_by(strategy)
    except FewlabelError:
        page.stop()
        raise
    if not no_browser:
        page.open()
    print(f"Label at {page.url} and stop with Ctrl+C.", flush=True)
    with contextlib.suppress(KeyboardInterrupt):
        page.wait()
    is_idle = page.stop(seconds=2)
    print(f"There are {len(project.labels()):,} labels in {project.store}.", flush=True)
    if not is_idle:
        os._exit(0)  # torch aborts if Python ends under it, and encoding resumes from its cache
