# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # When does transfer help, and when does it hurt?
#
# It is April 2020.
# The hospital has treated a few dozen patients with COVID-19, and hundreds are coming.
# Should it build a model from its old records today, or wait until it has enough new ones?
#
# The paper answers for one hospital at one moment.
# With a simulator we can ask it for many.
# In this chapter we
#
# - repeat the paper's ablations, with a control that it lacks;
# - vary the number of patients, and how alike the diseases are;
# - replay the pandemic month by month, and forecast beds.

# %% tags=["parameters"]
profile = "book"  # quick, book or paper
seed = 0  # controls every random draw
output_dir = "results/07_transfer"  # where results are written
source = ""  # your OMOP export or database; empty simulates a hospital
schema = None  # the schema of the OMOP tables in a database
cohort = None  # a name or a YAML file; None: covid, or inpatient with a source
visit_concepts = None  # the visit concepts that count as a hospital stay
pretrain_cohort = (
    None  # the source cohort; None: srd, or inpatient with a source
)
pretrain_epochs = None  # passes over the source cohort; None suits the profile
mask_share = 0.4  # the share of a day's codes to hide; 0 hides one
rerun = None  # which of sizes, relatedness and replay to run; None suits the profile

# %%
from dataclasses import replace
from functools import lru_cache

import numpy as np
import pandas as pd

import ehrbook as eb
from ehrbook import plots
from ehrbook.plots import transfer as figures
from ehrbook.plots.scores import plot_intervals
from ehrbook.publish import (
    Transfer,
    TransferChapter,
    interval,
    quoted,
    recorded,
    say,
    show_source,
    verdict,
)
from ehrbook.publish.hospital import simulated_hospital
from ehrbook.publish.parameters import choice, optional, several

STUDIES = ["sizes", "relatedness", "replay"]
chapter = TransferChapter(
    globals(), rerun=optional(several(choice(*STUDIES), allow_empty=True))
)

# %% [markdown]
# ## What is transferred?
#
# The paper compares three encoders under the same head: one that saw only the target's training patients (*no transfer*), one that saw only the source, and one that saw both.
# We add two more models.
#
# A *random encoder* was never trained.
# Even random vectors keep different days apart, so only a gain over this control can be credited to pre-training.
#
# And why stop at the encoder?
# The old records have labels too: we know when each of those patients left, and who was ventilated.
# So we can fit the *head* on the source as well, and only adjust it on the target.

# %% tags=["remove-input"]
show_source(Transfer.source_model)

# %% [markdown]
# Here are all five as one function.
# Every model in this chapter gets a single try, the baselines included.

# %%
BOTH = "source encoder and head"


def new_model(name, transfer, patients, task):
    """A model for a target whose training patients have these records."""
    settings = {"tries": 1, "seed": transfer.seed}
    if name == "logistic regression":
        return eb.LogisticModel(penalties=[300], seed=transfer.seed)
    if "trees" in name:
        return eb.BoostedTrees(**settings)
    encoder = transfer.source_encoder
    if name == "random encoder":
        encoder = eb.ContextEncoder.untrained(
            encoder.vocabulary, seed=transfer.seed
        )
    elif name == "no transfer":
        encoder = transfer.target_encoder(patients)
    elif name == "source + target":
        encoder = transfer.adapted_encoder(patients)
    start = transfer.source_model(task) if name == BOTH else None
    return eb.TransMED(encoder=encoder, start=start, **settings)


# %%
TASKS = [(o, days) for o in ("stay", "ventilation") for days in (3, 7)]
TASKS = chapter.pick(TASKS[:1], TASKS, TASKS)


def compete(board, names, transfer, split, **run):
    """Score these models on every task, with the patients of this split."""
    patients = transfer.target.select(split.train)
    for outcome, days in TASKS:
        parts = eb.make_samples(transfer.target, outcome, 2, days).split(split)
        for name in names:
            model = new_model(name, transfer, patients, parts[0].task)
            train = transfer.pooled(parts[0]) if "both" in name else parts[0]
            chapter.score(board, name, model, [train, *parts[1:]], **run)


# %%
transfer = chapter.transfer()
board = chapter.scoreboard(chapter.dataset)
names = ["random encoder", "no transfer", "source", "source + target", BOTH]
compete(board, names, transfer, transfer.split)

# %% tags=["remove-input"]
tasks = [
    eb.make_samples(transfer.target, outcome, 2, days).split(transfer.split)
    for outcome, days in TASKS
]
for parts in tasks:
    chapter.score_truth(board, parts)
plots.show(
    plot_intervals(board.results, quoted.TABLE_3_AUROC),
    f"What is transferred, with all target patients ({chapter.origin}). "
    "The crosses are from the paper's Table 3.",
    alt="For each task, the AUROC and its interval for five versions of "
    "TransMED, from a random encoder to a transferred encoder and head.",
)
lines = []
for first, second in [
    ("source", "random encoder"),
    ("source + target", "no transfer"),
    (BOTH, "no transfer"),
]:
    gap = board.difference(first, second)
    words = verdict(gap, "a gain", "a loss", "no clear difference")
    lines.append(
        f"- *{first}* against *{second}*: {interval(gap, 3, signed=True)}, {words}."
    )
say(
    "Averaged over the tasks, the paired differences in AUROC are\n\n"
    + "\n".join(lines)
)

# %% [markdown]
# The paper's gains from transfer (quoted) are 0.06 to 0.12.
# A gain depends on its baseline as much as on the method.
# Our no-transfer encoder is trained with fresh masks for about 2,000 steps, and has the same lab values beside it.
#
# ## Which inputs matter?
#
# The second half of Table 3 starts from the codes alone, and adds one kind of input at a time.

# %%
steps = {
    "codes only": ["risk_factors", "demographics", "values"],
    "+ risk factors": ["demographics", "values"],
    "+ demographics": ["values"],
    "+ lab values": [],
}
patients = transfer.target.select(transfer.split.train)
for parts in tasks:
    full = new_model("source + target", transfer, patients, parts[0].task)
    for name, without in steps.items():
        chapter.score(board, name, replace(full, without=tuple(without)), parts)
board.save()

# %% tags=["remove-input"]
plots.show(
    plot_intervals(
        board.results[board.results.model.isin([*steps, "true risk"])],
        quoted.TABLE_3_AUROC,
    ),
    f"Adding inputs one at a time ({chapter.origin}).",
    alt="For each task, the AUROC and its interval with codes only, then with "
    "risk factors, demographics and lab values added.",
)
gap = board.difference("+ lab values", "codes only")
say(f"""
    All three together change the AUROC by: {interval(gap, 3, signed=True)}.
    {verdict(gap, "They know something that the codes do not.", "They cost more in overfitting than they bring.", "They add nothing clear to the codes, which already show how worried the doctors are.")}
""")

# %% [markdown]
# ## How few patients are enough?
#
# One split of one hospital is thin evidence.
# The rest of this chapter repeats each experiment in several simulated hospitals, one for each seed, whatever `source` is.
# That takes about an hour, so the page shows recorded results under the code that made them.
#
# From here on the source is strictly what existed before the pandemic: the records as they stood on 1 January 2020, less everyone who later had COVID-19.


# %%
@lru_cache(maxsize=1)
def hospital(seed, relatedness):
    folder = simulated_hospital(chapter, seed=seed, relatedness=relatedness)
    target = eb.read_omop(folder, "covid")
    source = eb.read_omop(folder, "srd").as_of("2020-01-01")
    source = source.without(target.stays.patient_id)
    split = eb.split_patients(target, seed)
    return Transfer(chapter, source, target, split, seed), eb.load_truth(folder)


def with_budget(split, n):
    """The same test patients, but only n to train and validate on."""
    n_validation = n // 4
    train = split.train[: n - n_validation]
    return eb.Split(train, split.validation[:n_validation], split.test)


# %% tags=["hide-input"]
def study(name, run, seeds):
    """Run a study now, or load it as it was recorded."""
    seeds = range(seed, seed + chapter.pick(1, seeds, 10))
    now = chapter.pick([], [], STUDIES) if rerun is None else rerun
    command = f"papermill book/07_transfer.ipynb out.ipynb -p rerun {name.split('_')[0]}"
    return recorded(
        chapter,
        name,
        lambda: run(seeds),
        rerun=name.split("_")[0] in now,
        seeds=seeds,
        command=command,
    )


# %% [markdown]
# We shrink the target to 100 and 300 labelled patients, validation included.
# The trees get a fair chance at transfer too: with 300 patients, one version is trained on the source and the target together.


# %%
FEW = chapter.pick(150, 300, 300)


def sizes(seeds):
    board = chapter.scoreboard("synthetic")
    rivals = ["no transfer", "logistic regression", "boosted trees"]
    split = hospital(seeds[0], 1.0)[0].split
    most = len(split.train) + len(split.validation)
    budgets = {
        100: rivals,
        FEW: [*rivals, "trees on both cohorts"],
        most: rivals,
    }
    for seed in seeds:
        transfer, truth = hospital(seed, 1.0)
        for n, others in budgets.items():
            names, split = [BOTH, "source + target", *others], transfer.split
            compete(
                board,
                names,
                transfer,
                with_budget(split, n),
                n_labels=n,
                seed=seed,
            )
        for outcome, days in TASKS:
            test = eb.make_samples(transfer.target, outcome, 2, days).select(
                split.test
            )
            risk = test.index.assign(score=truth.risk(test))
            board.add(risk, test.task.name, "true risk", most, seed=seed)
    return summarise(board, budgets)


# %% tags=["hide-input"]
def summarise(board, budgets):
    """Each model's mean AUROC, and the paired differences that we will quote."""
    rows = []
    for n, others in budgets.items():
        for name in [BOTH, "source + target", *others]:
            rows.append((name, "nothing", n, *board.estimate(name, n_labels=n)))
        rows.append(("true risk", "nothing", n, *board.estimate("true risk")))
        pairs = [("source + target", "no transfer")] + [
            (BOTH, b) for b in others
        ]
        rows += [
            (a, b, n, *board.difference(a, b, n_labels=n)) for a, b in pairs
        ]
    few = board.predictions(model=BOTH, n_labels=FEW)
    many = board.predictions(model="no transfer", n_labels=max(budgets))
    rows.append((BOTH, "no transfer, all", FEW, *eb.compare(few, many).iloc[0]))
    return pd.DataFrame(
        rows, columns=["model", "against", "patients", "value", "low", "high"]
    )


# %%
table = study("sizes", sizes, seeds=5)

# %% tags=["remove-input"]
plots.show(
    figures.plot_sizes(table),
    "AUROC averaged over the tasks and seeds (synthetic). The bars on the "
    "right are paired 95% intervals.",
    alt="Left: AUROC against the number of target patients for six models, "
    "under the true risk. Right: the gain of two transferred models over no "
    "transfer, with intervals.",
)
few, most = sorted(table.patients.unique())[1:]
gaps = table.query("model == @BOTH and patients == @few").set_index("against")
equal, against_all = gaps.loc["no transfer"], gaps.loc["no transfer, all"]
trees = gaps.loc["trees on both cohorts"]
paper = (
    table.query("model == 'source + target' and patients == @few")
    .set_index("against")
    .loc["no transfer"]
)
say(f"""
    With {few} target patients, transferring the encoder and the head changes the AUROC by {interval(equal, 3, signed=True)}: {verdict(equal, "transfer helps", "transfer hurts", "no clear effect")}.
    The paper's recipe, which transfers the encoder alone, changes it by {interval(paper, 3, signed=True)}.
    Against no transfer with all {most:,} patients, the first model differs by {interval(against_all, 3, signed=True)}, so the old records {verdict(against_all, "are worth more than", "do not fully replace", "are worth about as much as")} the {most - few:,} missing patients.
    Against trees that also read both cohorts it differs by {interval(trees, 3, signed=True)}: {verdict(trees, "TransMED makes better use of the old records", "the trees win", "the trees do about as well")}.
""")

# %% [markdown]
# ## How this goes wrong
#
# Transfer assumes that the old diseases have something to teach.
# The simulator's `relatedness` dial removes that: at 0, the codes and lab values of the old records are dealt out at random, while the COVID-19 records stay exactly as they were.
# If we still saw a gain there, it could not come from medicine, and we would have to doubt the gains above.


# %%
def relatedness(seeds):
    board, levels = chapter.scoreboard("synthetic"), [0.0, 0.5, 1.0]
    for seed in seeds:
        for level in levels:
            transfer, _ = hospital(seed, level)
            split = with_budget(transfer.split, FEW)
            names = [BOTH, "source", "no transfer"]
            compete(
                board, names, transfer, split, dataset=str(level), seed=seed
            )
    rows = [
        (
            name,
            level,
            *board.difference(name, "no transfer", dataset=str(level)),
        )
        for name in names[:2]
        for level in levels
    ]
    return pd.DataFrame(
        rows, columns=["model", "relatedness", "value", "low", "high"]
    )


table = study("relatedness", relatedness, seeds=3)

# %% tags=["remove-input"]
plots.show(
    figures.plot_relatedness(table),
    f"The gain from transfer with {few} target patients, averaged over the "
    "tasks and seeds, with paired 95% intervals (synthetic).",
    alt="The AUROC gain over no transfer at relatedness 0, 0.5 and 1, for a "
    "transferred encoder and for a transferred encoder and head.",
)
alone = table.query("model == 'source' and relatedness == 0").iloc[0]
unrelated = table.query("model == @BOTH and relatedness == 0").iloc[0]
say(f"""
    At relatedness 0, transferring the encoder alone changes the AUROC by {interval(alone, 3, signed=True)}, and both parts by {interval(unrelated, 3, signed=True)}.
    {verdict(unrelated, "A gain remains. The dial leaves age, risk factors and the days since admission intact, and the head can learn from those.", "The gain is gone, and transfer now *hurts*: the model starts from records in which codes and values meant nothing.", "The gain is gone, as it must be.")}
    In a real outbreak nobody knows the dial's setting, so keep a no-transfer model in the race.
""")

# %% [markdown]
# ## Replaying the pandemic
#
# A random split lets a model learn from February 2021 to predict for April 2020.
# A hospital has no such luck.
# So on the first of each month we take the records *as they stood that day*, with stays still open and bills unwritten, and train on those.
# The test patients are those admitted during the month.


# %%
def one_month(board, transfer, truth, month):
    known = transfer.target.as_of(month)
    split = eb.split_patients(known, transfer.seed, validation=0.25, test=0)
    train, validation, _ = eb.make_samples(known, "stay").split(split)
    admitted = transfer.target.stays.admitted_at.dt.to_period("M")
    new = transfer.target.without(known.stays.patient_id)
    test = eb.make_samples(new, "stay").select(
        transfer.target.stays.patient_id[admitted == month.to_period("M")]
    )
    run = {
        "task": f"{month:%Y-%m}",
        "n_labels": len(known.stays),
        "seed": transfer.seed,
    }
    for name in (BOTH, "no transfer", "boosted trees"):
        model = new_model(name, transfer, known.select(split.train), train.task)
        chapter.score(board, name, model, [train, validation, test], **run)
    board.add(
        test.index.assign(score=truth.risk(test)), model="true risk", **run
    )
    return train.labels.mean()


# %%
months = pd.date_range(
    chapter.pick("2021-01", "2020-04", "2020-04"), "2021-02", freq="MS"
)
replayed, shares = chapter.scoreboard("synthetic"), {}


def replay(seeds):
    for seed in seeds:
        for month in months:
            shares[seed, month] = one_month(
                replayed, *hospital(seed, 1.0), month
            )
    known = replayed.results.groupby("task").n_labels.mean()
    rows = [
        (name, month, n, *replayed.estimate(name, task=month))
        for name in replayed.results.model.unique()
        for month, n in known.items()
    ]
    return pd.DataFrame(
        rows, columns=["model", "month", "known", "value", "low", "high"]
    )


table = study("replay", replay, seeds=3)

# %% tags=["remove-input"]
plots.show(
    figures.plot_replay(table),
    "The three-day stay task, month by month, averaged over seeds (synthetic).",
    alt="AUROC by month from April 2020 for the transferred model, no transfer "
    "and boosted trees, under the true risk.",
)

# %% [markdown]
# How much sooner is there a usable model?
# Call one *usable* once it gets a given share of the way from guessing to the true risk, two months running.
# No one bar is the right one, so we try several.

# %% tags=["remove-input"]
auroc = table.pivot(index="month", columns="model", values="value")


def first_usable(name, bar):
    good = auroc[name] >= 0.5 + bar * (auroc["true risk"] - 0.5)
    twice = good & good.shift(-1, fill_value=False)
    return pd.Timestamp(twice.idxmax()) if twice.any() else pd.NaT


ready = pd.DataFrame(
    {
        name: {
            f"{bar:.0%}": first_usable(name, bar)
            for bar in (0.5, 0.6, 0.7, 0.75)
        }
        for name in (BOTH, "no transfer")
    },
    dtype="datetime64[us]",
)
weeks = ((ready["no transfer"] - ready[BOTH]).dt.days / 7).round()
ready = ready.apply(lambda month: month.dt.strftime("%B %Y")).fillna("never")
ready.assign(**{"weeks sooner": weeks.astype("Int64")}).rename_axis(
    columns="bar"
)

# %% tags=["remove-input"]
first, last = auroc.iloc[0], auroc.iloc[-1]
say(f"""
    In the first month the transferred model scores {first[BOTH]:.2f} against {first["no transfer"]:.2f} without transfer, and in the last {last[BOTH]:.2f} against {last["no transfer"]:.2f}.
    Read the weeks with care: models are retrained only monthly, and a bar near the level at which both curves end is crossed by luck, in either order.
""")

# %% [markdown]
# ## From patients to beds
#
# The expected number of beds still occupied in three days is the *sum* of the patients' probabilities, provided that those are calibrated.
# We add up each day's predictions from the replay.
# The simple alternative multiplies today's patients by the share who stayed in the training data.
# Both leave out new admissions and patients in their first two days, who have no sample yet.


# %%
def beds(seeds):
    tables = [
        table.assign(constant=shares[seeds[0], month])
        for month in months
        for table in replayed.predictions(
            model=BOTH, seed=seeds[0], task=f"{month:%Y-%m}"
        )
    ]
    rows = pd.concat(tables).rename(
        columns={"score": "forecast", "label": "actual"}
    )
    by_day = rows.groupby(rows.predict_at.dt.date.rename("day"))
    table = by_day[["actual", "forecast", "constant"]].sum().reset_index()
    return table[table.day < (months[-1] + pd.offsets.MonthEnd()).date()]


table = study("replay_beds", beds, seeds=1)

# %% tags=["remove-input"]
plots.show(
    figures.plot_beds(table),
    "A three-day forecast of beds in one simulated hospital (synthetic).",
    alt="The number of beds still occupied, by day, with the model's forecast "
    "and a forecast from a constant share drawn over it.",
)
error = {
    name: np.abs(table[name] - table.actual).mean()
    for name in ("forecast", "constant")
}
say(f"""
    On an average day the model is off by {error["forecast"]:.1f} beds, and the constant share by {error["constant"]:.1f}, out of {table.actual.mean():.0f}.
    {"The model does better, but most" if error["forecast"] < error["constant"] else "The model does no better: most"} of a bed forecast lies in simply counting today's patients.
""")

# %% [markdown]
# ## Summary
#
# - Credit pre-training only with what it adds to a random encoder, and transfer only with what it adds to a well-trained model without it.
# - Old records can teach the head as well as the encoder, and they can teach boosted trees too.
# - Measure the gain against the number of target patients. It is the early, small cohort for which transfer is meant.
# - Transfer rests on the diseases being alike. Test on later patients, and keep a model that does without it.
# - The simulator's diseases share one physiology by construction. Real ones may share less.
#
# ## Exercises
#
# **1.** How good is the source model with no adjustment at all? Score it on the target's validation patients.

# %% tags=["hide-cell"]
# This is the model that a hospital could run on its very first patient.
train, validation, _ = tasks[0]
old = transfer.source_model(train.task)
if old is not None:
    print(interval(eb.evaluate(old.predict(validation), ["auroc"]).iloc[0]))

# %% [markdown]
# **2.** Switch off one family of codes, say the drugs. How much does the validation loss change?

# %% tags=["hide-cell"]
# Families overlap in what they say, so losing one costs less than it knows.
if not eb.too_few_events(train.index) and len(validation):
    for without in [(), ("drug",)]:
        model = chapter.fit(replace(full, without=without), train, validation)
        print(f"without {list(without)}: {model.validation_loss:.3f}")

# %% [markdown]
# **3.** In the replay, a stay that is still open gives a label only if it is already known to last. How does that bias the training data in a fast-growing wave?
#
# <details><summary>Solution</summary>
#
# Among the last days' samples, a patient who went home quickly has a label (0), while one who is still in has none yet.
# The newest data therefore look healthier than they are, and the faster admissions grow, the more of the data are new.
# To avoid it, drop every sample made within the look-ahead of the export, whatever its label.
#
# </details>
#
# ## Further reading
#
# - Agarwal and others (2022), Table 3.
# - Pellegrini, Navab and Kazi (2023) transfer a pre-trained model between hospitals, not diseases.
# - The [bibliography](bibliography.md) has full references.
