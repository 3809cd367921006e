"""The ``ehrbook`` command."""

import argparse
import sys
from pathlib import Path

from ..checks import InputError
from .build import build_book, copy_book
from .chapter import PROFILES
from .notebooks import BuildError, write_pair


def main(arguments: list[str] | None = None) -> None:
    """Run the command that `arguments` name."""
    parser = argparse.ArgumentParser(prog="ehrbook", description="Build the book.")
    commands = parser.add_subparsers(dest="command", required=True)
    build = commands.add_parser("build", help="run the chapters and write the HTML")
    build.add_argument("--profile", choices=PROFILES, default="book")
    build.add_argument(
        "--only", nargs="+", default=[], metavar="PAGE", help="just these"
    )
    build.add_argument("--out", type=Path, default=Path("_build"), metavar="DIR")
    init = commands.add_parser("init", help="copy the book's sources to a folder")
    init.add_argument("folder", type=Path)
    pair = commands.add_parser("pair", help="update the other half of a chapter's pair")
    pair.add_argument(
        "edited", type=Path, nargs="+", help="the .py or .ipynb you edited"
    )
    options = parser.parse_args(arguments)
    try:
        if options.command == "build":
            page = build_book(Path(), options.out, options.profile, options.only)
            print(f"The book is at {page}")
        elif options.command == "init":
            copy_book(options.folder)
            print(f"Now run `ehrbook build` in {options.folder}")
        else:
            for edited in options.edited:
                print(f"Wrote {write_pair(edited)}")
    except (InputError, BuildError) as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        sys.exit("Interrupted. The next run goes on from the last finished step.")
