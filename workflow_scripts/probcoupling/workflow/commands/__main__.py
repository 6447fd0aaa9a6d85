"""Run a command for the rule of the same name, on the settings of the head process."""

import importlib
import sys

from probcoupling.atomic import explained_disk_faults
from probcoupling.errors import InputError
from probcoupling.settings.study import Settings
from probcoupling.workflow.launch import current_launch
from probcoupling.workflow.study import Study


def main() -> None:
    command = importlib.import_module(f"probcoupling.workflow.commands.{sys.argv[1]}")
    try:
        with explained_disk_faults():
            command.run(Study(Settings.model_validate(current_launch().settings)))
    except InputError as error:
        sys.exit(f"Error: {error}")


if __name__ == "__main__":
    main()
