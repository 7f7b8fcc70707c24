"""Settings as a kind."""

from typing import TYPE_CHECKING

from ...engine.claims import Wanted
from ..kind import Context, Gathered, Kind
from .claims import SETTING, setting_claims

if TYPE_CHECKING:
    from ...importing.importer import Importer
    from ...importing.search import Search


class Settings(Kind):
    terms = SETTING

    def want(self, context: Context, gathered: Gathered) -> Wanted:
        return Wanted(*setting_claims(context))

    def found(self, search: "Search") -> "Importer":
        from .importer import SettingImporter

        return SettingImporter(search)


KIND = Settings()
