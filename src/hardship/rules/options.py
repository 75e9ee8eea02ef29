"""The option through which an analysis takes deprivation rules."""

from pathlib import Path

from hardship.options import File, Settings

PRESETS = ("eurostat9", "eurostat13")


class RuleOptions(Settings):
    """How raw answers become indicators."""

    rules: File = None
    """Deprivation rules: a TOML file (draft one with `hardship rules`), or the preset eurostat9 or
    eurostat13. With rules, --items and --exclude choose among their indicators."""

    def files(self) -> dict[str, Path]:
        return {
            name: path for name, path in super().files().items() if name != "rules" or not is_preset(path)
        }


def is_preset(source: object) -> bool:
    return str(source) in PRESETS
