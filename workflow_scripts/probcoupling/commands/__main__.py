"""Run a command for the rule of the same name, on the settings of the head process."""

import importlib
import sys

from probcoupling.cache.launch import current_launch
from probcoupling.errors import InputError
from probcoupling.plan.settings import Settings
from probcoupling.plan.study import Study


def main() -> None:
    command = importlib.import_module(f"probcoupling.commands.{sys.argv[1]}")
    try:
        command.run(Study(Settings.model_validate(current_launch().settings)))
    except InputError as error:
        sys.exit(f"Error: {error}")


if __name__ == "__main__":
    main()
