"""Where a study's files go. The rules use the same methods with wildcards as arguments."""

from dataclasses import dataclass, replace

from probcoupling.analysis.runs import with_varied


@dataclass(frozen=True)
class Layout:
    root: str
    varied: str = ""
    """The values of varied settings under which its datasets are made."""

    def under(self, varied: str) -> "Layout":
        return replace(self, varied=varied)

    def data(self, dataset: str, file: str) -> str:
        return f"{self.root}/data/{with_varied(dataset, self.varied)}/{file}"

    def passages(self, dataset: str, source: str, file: str = "filtered.parquet") -> str:
        return self.data(dataset, f"passages/{source}/{file}")

    def training_set(self, dataset: str, source: str) -> str:
        return self.data(dataset, f"sets/{source}/training_set.parquet")

    def lock(self, model: str) -> str:
        return f"{self.root}/models/{model}/lock.json"

    def run(self, key: str, file: str = "readouts.parquet") -> str:
        return f"{self.root}/runs/{key}/{file}"

    def nudge(self, key: str) -> str:
        return self.run(key, "nudge.parquet")

    def scratch(self, key: str) -> str:
        return f"{self.root}/synthetic/{key}/readouts.parquet"

    def table(self, name: str, suffix: str = "csv") -> str:
        return f"{self.root}/tables/{name}.{suffix}"

    def figure(self, name: str, suffix: str = "png") -> str:
        return f"{self.root}/figures/{name}.{suffix}"

    @property
    def report(self) -> str:
        return f"{self.root}/report.html"

    def log(self, name: str) -> str:
        return f"{self.root}/logs/{name}.log"

    def specs(self, output: str) -> str:
        """The folder for the spec files of the job that makes `output`."""
        return f"{self.root}/specs{output.removeprefix(self.root)}"
