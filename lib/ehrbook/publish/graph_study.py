"""The data sets of the graph chapters, and fits to them that are cached one by one."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from scipy import stats

import ehrbook as eb

from ..models import Model
from ..popgraph import (
    PAPER_CLINIC,
    PAPER_ICU,
    GraphDesign,
    GraphEncoder,
    GraphModel,
    Nodes,
    NodeScaler,
)
from ..popgraph.network import GraphNetwork
from ..progress import progress
from ..samples import Samples, all_windows
from .cache import digest
from .chapter import Chapter
from .results import Scoreboard

#: The paper's label ratios.
SHARES = (0.01, 0.05, 0.1, 0.5, 1.0)

#: Quoted from the results page of Pellegrini, Kazi and Navab (2022), in percent.
QUOTED = pd.DataFrame(
    {
        ("MIMIC-III", "auroc", "scratch"): [62.98, 68.85, 68.97, 72.53, 76.17],
        ("MIMIC-III", "auroc", "feature"): [69.90, 73.97, 75.09, 76.86, 77.78],
        ("MIMIC-III", "auroc", "block"): [68.07, 72.27, 73.55, 76.02, 76.20],
        ("MIMIC-III", "accuracy", "scratch"): [59.86, 64.79, 64.72, 67.41, 70.29],
        ("MIMIC-III", "accuracy", "feature"): [65.25, 68.66, 69.42, 70.85, 71.44],
        ("MIMIC-III", "accuracy", "block"): [63.22, 66.82, 67.71, 69.98, 70.73],
        ("TADPOLE", "auroc", "scratch"): [68.72, 87.23, 92.03, 96.06, 96.96],
        ("TADPOLE", "auroc", "static"): [93.49, 94.99, 95.96, 97.23, 97.52],
        ("TADPOLE", "accuracy", "scratch"): [59.42, 78.23, 87.00, 92.41, 92.59],
        ("TADPOLE", "accuracy", "static"): [78.89, 83.37, 87.71, 91.52, 92.24],
    }
).T.sort_index()
#: The mean gains from pre-training that the paper claims, in AUROC points.
CLAIMED = {"MIMIC-III": 4.15, "TADPOLE": 7.64}


@dataclass(eq=False, repr=False)
class Study:
    """One seed's split of a data set, and graph models that are all tuned alike.

    Attributes:
        name: The data set's name in results.
        test_share: Of the rest, a fifth are validation patients.
        steps: Of pre-training.
        truth: A simulator's, which gives the ceiling.
    """

    chapter: Chapter
    name: str
    samples: Samples
    seed: int
    design: GraphDesign
    steps: int
    test_share: float = 0.2
    never_hide: tuple[str, ...] = ()
    truth: Any = None

    def __post_init__(self) -> None:
        validation = (1 - self.test_share) / 5
        records = self.samples.records
        split = eb.split_patients(records, self.seed, validation, self.test_share)
        self.train, self.validation, self.test = self.samples.split(split)

    @cached_property
    def _key(self) -> str:
        return digest([self.train, self.validation.index, self.test.index, self.seed])

    def encoder(self, task: str | None = None, **changes: Any) -> GraphEncoder:
        """`pretrain_graph` on the training patients, with `changes` to the design."""
        settings: dict[str, Any] = {
            "task": task,
            "design": replace(self.design, **changes),
            "steps": self.steps,
            "learning_rate": self.chapter.pick(5e-3, 5e-3, 1e-3),
            "never_hide": self.never_hide,
            "seed": self.seed,
        }

        def make(folder: Path) -> None:
            eb.pretrain_graph(self.train, **settings).save(folder / "encoder")

        entry = self.chapter.cached("graph-encoder", [self._key, settings], make)
        return GraphEncoder.load(entry / "encoder")

    def scratch(self, protocol: str = "inductive", **changes: Any) -> GraphModel:
        """A graph model to train from scratch, with `changes` to the design."""
        return GraphModel(
            unlabelled=self.train,
            design=replace(self.design, **changes),
            learning_rates=self.chapter.pick([1e-3], [3e-4, 1.5e-3], [1e-5, 1e-4]),
            epochs=self.chapter.pick(4, 30, 300),
            patience=self.chapter.pick(3, 3, 20),
            protocol=protocol,
            seed=self.seed,
        )

    def pretrained(self, task: str | None = None, **changes: Any) -> GraphModel:
        """The same model, starting from `encoder`."""
        return replace(
            self.scratch(**changes), pretrained=self.encoder(task, **changes)
        )

    def baselines(self) -> dict[str, Model]:
        """The two simple models."""
        return {
            "logistic regression": eb.LogisticModel(seed=self.seed),
            "boosted trees": eb.BoostedTrees(seed=self.seed),
        }

    def score(
        self,
        board: Scoreboard,
        models: Mapping[str, Model],
        shares: Sequence[float] = SHARES,
    ) -> None:
        """Fit each model with each share of the labels, and score the test patients."""
        pool = self.train.n_patients + self.validation.n_patients
        least = len(self.samples.task.classes) + 1
        budgets = sorted({max(round(share * pool), least) for share in shares})
        for n in progress(budgets, self.name):
            few = eb.label_budget(self.train, self.validation, n, self.seed)
            add = partial(
                board.add,
                task=self.samples.outcome,
                n_labels=n,
                metrics=("auroc", "accuracy"),
                dataset=self.name,
                seed=self.seed,
            )
            for name, model in models.items():
                add(self._predictions(model, *few), model=name)
            if self.truth is not None:
                add(self._ceiling, model="true risk")

    def _predictions(
        self, model: Model, train: Samples, validation: Samples
    ) -> pd.DataFrame:
        def make(folder: Path) -> None:
            fitted = replace(model).fit(train, validation)
            fitted.predict(self.test).to_parquet(folder / "test.parquet")

        # The unlabelled patients are in the study's key, and are slow to digest.
        ours = isinstance(model, GraphModel) and model.unlabelled is self.train
        settings = vars(model) | ({"unlabelled": "train"} if ours else {})
        key = [self._key, type(model).__name__, settings, train.index, validation.index]
        return pd.read_parquet(self.chapter.cached("graph", key, make) / "test.parquet")

    @cached_property
    def _ceiling(self) -> pd.DataFrame:
        risk = self.truth.risk(self.test)
        if risk.ndim == 1:
            return self.test.index.assign(score=risk)
        return self.test.index.join(pd.DataFrame(risk).add_prefix("score_"))


def icu_study(chapter: Chapter, seed: int) -> Study:
    """From the first day in the simulated ICU: will the stay last over three days?"""
    scale = chapter.pick(0.03, 0.25, 1.0)
    records = eb.simulate_icu(seed, scale)
    samples = eb.make_samples(records, "long_stay", 24, window_hours=1, first_only=True)
    design = chapter.pick(GraphDesign(group_size=200), GraphDesign(), PAPER_ICU)
    steps, truth = chapter.pick(20, 300, 15_000), eb.icu_truth(seed, scale)
    return Study(chapter, "synthetic ICU", samples, seed, design, steps, truth=truth)


def clinic_study(chapter: Chapter, seed: int, without: Sequence[str] = ()) -> Study:
    """The simulated memory clinic, `without` some features.

    As many patients have labels as in the paper, and as many again are for testing.
    """
    scale = chapter.pick(0.8, 1.8, 1.8)
    records = eb.simulate_memory_clinic(seed, scale)
    records = replace(records, stays=records.stays.drop(columns=list(without)))
    small = GraphDesign(within={"age": 2}, widths=(32, 32, 32, 32))
    return Study(
        chapter,
        "synthetic clinic" + ", fewer scores" * bool(without),
        eb.make_samples(records, "diagnosis", history=0),
        seed,
        chapter.pick(small, small, replace(PAPER_CLINIC, scores_as_levels=False)),
        steps=chapter.pick(20, 300, 6000),
        test_share=0.5,
        never_hide=("age", "sex"),
        truth=eb.memory_clinic_truth(seed, scale),
    )


def table_study(
    chapter: Chapter, seed: int, name: str, table: Any, label: str
) -> Study:
    """A table or file with one row a patient, whose column `label` is predicted."""
    samples = eb.make_samples(eb.read_tables(table, labels=[label]), label, history=0)
    design, steps = GraphDesign(widths=(8, 56, 8, 8)), chapter.pick(20, 300, 6000)
    return Study(chapter, name, samples, seed, design, steps, test_share=0.3)


def whole_stay_summaries(samples: Samples, scaler: NodeScaler) -> pd.DataFrame:
    """[stays, series * 4] summaries that reach past the prediction: a planted leak."""
    windows = all_windows(samples.records, samples.task.window_hours)
    stay_id = samples.records.stays.stay_id.to_numpy()
    by_stay = pd.DataFrame(scaler.values.transform(windows)).groupby(
        stay_id[windows.stay]
    )
    parts = [by_stay.mean(), by_stay.std(ddof=0), by_stay.min(), by_stay.max()]
    table = np.stack(parts, 2).reshape(by_stay.ngroups, -1)
    return pd.DataFrame(table, parts[0].index).reindex(stay_id).fillna(0)


def with_summaries(nodes: Nodes, samples: Samples, summaries: pd.DataFrame) -> Nodes:
    """The `nodes` of `samples`, which will be linked by these `summaries`."""
    rows = summaries.loc[samples.index.stay_id].to_numpy("float32")
    return nodes._replace(summaries=torch.tensor(rows).reshape(nodes.summaries.shape))


@dataclass(kw_only=True, eq=False)
class LeakyGraphModel(GraphModel):
    """A graph model whose features are honest, and whose edges are not."""

    summaries: pd.DataFrame = field(repr=False)

    def _nodes(self, scaler: NodeScaler, samples: Samples) -> Nodes:
        return with_summaries(scaler.transform(samples), samples, self.summaries)


class StrongBiasModel(GraphModel):
    """A Graphormer that starts out with most of its attention on direct neighbours."""

    def _first_network(self, train: Samples) -> GraphNetwork:
        network = super()._first_network(train)
        network.state_dict()["backbone.bias.distance.weight"][0] += 5
        return network


class LeakyStrongBiasModel(LeakyGraphModel, StrongBiasModel):
    """Both at once."""


def gains(results: pd.DataFrame, over: str) -> pd.DataFrame:
    """Each model's AUROC points above the model `over`, averaged over label budgets.

    ``low`` and ``high`` are a 95% t-interval over seeds, so they cover the luck of
    the split, the labels and the training.
    """
    rows = results[(results.metric == "auroc") & (results.model != "true risk")]
    auroc = rows.pivot_table("value", "seed", "model", sort=False, dropna=False)
    points = 100 * auroc.drop(columns=over).sub(auroc[over], axis=0)
    mean, margin = points.mean(), points.sem() * stats.t.ppf(0.975, len(points) - 1)
    return pd.DataFrame({"value": mean, "low": mean - margin, "high": mean + margin})


def by_budget(
    results: pd.DataFrame, metric: str = "auroc", quoted: str | None = None
) -> pd.DataFrame:
    """The mean and SD over seeds, in percent, above the paper's `quoted` data set."""
    runs = results[results.metric == metric].groupby(["model", "n_labels"], sort=False)
    cells = runs.value.apply(
        lambda v: (
            "too few events"
            if v.isna().all()
            else f"{100 * v.mean():.1f}" + f" ± {100 * v.std():.1f}" * (len(v) > 1)
        )
    )
    table = cells.unstack().reindex(results.model.unique()).sort_index(axis=1)
    if quoted is not None and table.shape[1] == len(SHARES):
        for name, values in QUOTED.loc[quoted, metric].iterrows():
            table.loc[f"quoted, {quoted}: {name}"] = [f"{v:.1f}" for v in values]
    return table.add_suffix(" labels").rename_axis(index=None, columns=None)
