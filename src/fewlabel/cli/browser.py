"""label."""

import contextlib
import getpass
import os
import threading
import webbrowser
from typing import Annotated

from typer import Option

from fewlabel.cli.flags import Device, PoolFlags, Seed, with_flag_groups
from fewlabel.cli.labelling import Pool, Who


@with_flag_groups
def label(
    pool: Pool,
    flags: PoolFlags,
    port: Annotated[int, Option(min=0, max=65535, help="0 takes any free one.")] = 8417,
    host: Annotated[str, Option(help="The address to listen on. Any other needs a token.")] = "127.0.0.1",
    token: Annotated[str | None, Option(envvar="FEWLABEL_TOKEN", help="A secret that the link then carries.")] = None,
    no_browser: Annotated[bool, Option("--no-browser", help="Only print the link.")] = False,
    who: Who = None,
    seed: Seed = 0,
    device: Device = "cpu",
) -> None:
    """Label in a browser, alone or with others."""
    from fewlabel.labelling.live.desk import Desk
    from fewlabel.web import server

    with server.listen(host, port, token) as listener:
        desk, link = Desk(flags.open(pool), device, seed), server.address(listener, host, token)
        # On a shared page, the login name would be somebody else's.
        running = server.make_server(desk, who or ("" if token else getpass.getuser()), host, token)
        print(f"Label at {link} and stop with Ctrl+C.", flush=True)
        if not no_browser:  # in a thread, since some browsers are waited for until they close
            threading.Thread(target=webbrowser.open, args=[link], daemon=True).start()
        with contextlib.suppress(KeyboardInterrupt):
            running.run([listener])
    print(f"There are {len(desk.project.state.labels):,} labels in {desk.project.store}.", flush=True)
    if not desk.advisor.stop(seconds=2):
        os._exit(0)  # torch aborts if Python ends under it, and encoding resumes from its cache
