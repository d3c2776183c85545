from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from tigermatch.cli.app import app


@app.command()
def ui(
    folder: Annotated[
        Path, Argument(metavar="[FOLDER]", help="Where the page keeps its programmes.")
    ] = Path("programmes"),
    port: Annotated[
        int, Option(metavar="N", min=0, max=65535, help="On this machine (default: any free one).")
    ] = 0,
    browser: Annotated[bool, Option(help="Open the page in your browser.")] = True,
) -> None:
    """Run a whole programme in your browser, from the export to the mails."""
    import logging
    import signal

    from tigermatch.runtime.progress import say
    from tigermatch.ui.server import serving

    logging.getLogger("tigermatch").handlers[:] = [logging.NullHandler()]  # the page shows notes
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that its runs end with it
    with serving(folder, port) as server:
        say(f"Your work is kept in {folder.resolve()}. The page is at this private address:")
        print(server.address, flush=True)
        say("Leave this window open. Press Ctrl+C to stop.")
        if browser:
            server.open_browser()
        server.run()
