"""The options of `forecasting`."""

from pydantic import Field

from pytest_modeleval.spec.section import Name, Section


class ForecastOptions(Section):
    season: int = Field(1, ge=1, description="The steps in a season, over which the history's changes scale the errors")
    allow_gaps: bool = Field(False, description="`true` takes a series' rows for consecutive steps, however far apart")
    time_format: Name | None = Field(None, description="A strptime pattern, for dates that could be read two ways")
