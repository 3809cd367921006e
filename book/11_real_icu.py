# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Does it hold on real patients?
#
# A patient has spent two days in an intensive care unit (ICU).
# Will they leave the hospital alive?
# Doctors need that estimate to talk with the family, and hospitals need it to compare their results fairly.
#
# The last two chapters used simulated patients, who can show that code works but not that a method does.
# Here we give the same code real records, with their gaps and typing errors, and
#
# - fix every choice on one set of patients before we open another;
# - compare the pre-trained graph model with simple ones, at three numbers of labels;
# - see how easily a test set is used up.
#
# ## The data
#
# The PhysioNet/Computing in Cardiology Challenge 2012 (Silva and others, 2012) published the first 48 hours of adult ICU stays, with identities removed.
# Each has age, sex, height, weight, the type of unit, and up to 37 series such as heart rate, urine output and the Glasgow coma score, which rates how awake a patient is.
# Sets a and b have 4,000 stays each, and about one patient in seven died in hospital.
#
# The book does not include these records, and it never downloads anything.
# To compute this chapter yourself, save `set-a.tar.gz`, `set-b.tar.gz`, `Outcomes-a.txt` and `Outcomes-b.txt` from [physionet.org/content/challenge-2012/1.0.0](https://physionet.org/content/challenge-2012/1.0.0/) in one folder, and give that folder as `source`.
# It then takes a few minutes.
# Without `source`, the page shows the results of such a run.

# %% tags=["parameters"]
profile = "book"  # quick, book or paper
seed = 0  # controls every random draw
output_dir = "results/11_real_icu"  # where results are written
source = ""  # the PhysioNet 2012 folder; empty shows recorded results
test_set = "b"  # b, or c if you have it with its outcomes
n_labels = [100, 500, 4000]  # labelled patients, validation included

# %%
from dataclasses import replace

import numpy as np
import pandas as pd

import ehrbook as eb
from ehrbook import plots
from ehrbook.plots.graphs import plot_label_curves
from ehrbook.popgraph import PAPER_ICU
from ehrbook.publish import Chapter, interval, say, verdict
from ehrbook.publish.parameters import choice, several, text, whole
from ehrbook.publish.recordings import recorded

chapter = Chapter(
    globals(),
    source=text,
    test_set=choice("b", "c"),
    n_labels=several(whole(10, 4000)),
)

# %% [markdown]
# ## The plan comes first
#
# A test result is worth something only if nothing was chosen after seeing it.
# So we write the plan down as code, and run it last.
#
# There is one sample a stay, at hour 48, and it sees 48 windows of an hour.
# The outcome file also holds severity scores and survival times; the reader never makes them inputs.


# %%
def read_set(letter):
    records = eb.read_physionet2012(source, sets=letter)
    samples = eb.make_samples(
        records, "mortality", history=48, window_hours=1, first_only=True
    )
    if len(samples) == 0:
        raise eb.InputError(f"source has no outcomes for set {letter}.")
    return samples


# %% [markdown]
# Set a is all that the models may learn from.
# Four fifths of it are training patients, and the graph model is pre-trained on those alone, by feature masking.
# The rest are validation patients.
#
# Five models take part.
# Logistic regression and boosted trees see nine summaries of each series, such as its minimum and its last value.
# *Scratch* is the graph model without pre-training.
# *Pre-trained, no graph* has the same embedding and depth, but no patient sees another.

# %%
design = chapter.pick(eb.GraphDesign(), eb.GraphDesign(), PAPER_ICU)
steps, rate = chapter.pick((100, 5e-3), (400, 5e-3), (15_000, 1e-3))
rates = chapter.pick([1.5e-3], [3e-4, 1.5e-3], [1e-5, 1e-4])


def contenders(train, seed):
    def graph_model(**start):
        return eb.GraphModel(
            unlabelled=train, learning_rates=rates, seed=seed, **start
        )

    def pretrained(design):
        encoder = eb.pretrain_graph(
            train, "feature", design, steps=steps, learning_rate=rate, seed=seed
        )
        return graph_model(pretrained=encoder)

    return {
        "logistic regression": eb.LogisticModel(seed=seed),
        "boosted trees": eb.BoostedTrees(seed=seed),
        "scratch": graph_model(design=design),
        "pre-trained": pretrained(design),
        "pre-trained, no graph": pretrained(replace(design, backbone="none")),
    }


# %% [markdown]
# Each model gets the same labelled patients, and its validation labels count among them.
# With 100 labels there are about 14 deaths, three of them in validation, so luck plays a large part.
# We therefore repeat everything with several seeds, each with its own split and its own draw of labels.

# %%
seeds = [seed + repeat for repeat in range(chapter.pick(1, 3, 5))]
board = chapter.scoreboard(f"physionet2012 set {test_set}")


def run(development, test, budgets, seed):
    split = eb.split_patients(development.records, seed, 0.2, test=0)
    train, validation, _ = development.split(split)
    for name, model in contenders(train, seed).items():
        for n in budgets:
            few = eb.label_budget(train, validation, n, seed)
            predictions = model.fit(*few).predict(test)
            board.add(predictions, "mortality", name, n, seed=seed)


# %% [markdown]
# We also fix the questions in advance.
# There are three, and each is a difference in AUROC between the pre-trained model and a rival, on the same patients.

# %%
rivals = ["scratch", "pre-trained, no graph", "boosted trees"]


def experiment():
    development, test = read_set("a"), read_set(test_set)
    budgets = sorted({min(n, development.n_patients) for n in n_labels})
    for seed in seeds:
        run(development, test, budgets, seed)
    board.save()
    rows = {}
    for n in budgets:
        for name in board.results.model.unique():
            rows["auroc", name, n] = board.estimate(name, n_labels=n)
            rows["auprc", name, n] = board.estimate(name, "auprc", n_labels=n)
        for name in rivals:
            gain = board.difference("pre-trained", name, n_labels=n)
            rows["gain over", name, n] = gain
    table = pd.concat(rows, names=["metric", "model", "n_labels"], axis=1).T
    return table.reset_index().assign(test_set=test_set)


# %% [markdown]
# ## Opening the test set

# %%
results = recorded(
    chapter,
    "physionet2012_mortality",
    experiment,
    rerun=bool(source),
    seeds=seeds,
    command="papermill book/11_real_icu.ipynb out.ipynb -p source FOLDER",
)


# %% tags=["remove-input"]
def laid_out(metric, **form):
    rows = results[results.metric == metric]
    cells = rows.apply(interval, axis=1, digits=3, **form)
    table = rows.assign(cell=cells).pivot(
        index="model", columns="n_labels", values="cell"
    )
    table = table.reindex(rows.model.unique()).add_suffix(" labels")
    return table.rename_axis(index=None, columns=None)


letter = results.test_set.iloc[0]
plots.show(
    plot_label_curves({f"Death in hospital, set {letter}": results}),
    "Real patients: PhysioNet 2012, learning from set a and testing on set "
    f"{letter}. Each point is a mean over seeds.",
    alt="Test AUROC against the number of labelled patients for five models. "
    "The table below has the values.",
)

# %% [markdown]
# The same AUROCs follow with 95% intervals.
# These come from resampling the test patients; they leave out the luck of the label draw, which averaging over seeds only reduces.

# %% tags=["remove-input"]
laid_out("auroc")

# %% [markdown]
# Overlapping intervals do not settle a comparison, because all models were scored on the same patients.
# The paired differences do.
# Each row is the pre-trained graph model *minus* that rival.

# %% tags=["remove-input"]
laid_out("gain over", signed=True)

# %% tags=["remove-input"]
gains = results[results.metric == "gain over"]


def standing(rival):
    words = gains[gains.model == rival].apply(
        verdict,
        axis=1,
        higher="is ahead",
        lower="is behind",
        unclear="cannot be told apart",
    )
    counts = gains.n_labels.map("{:,}".format).groupby(words, sort=False)
    return "; ".join(
        f"{word} with {' and '.join(at)} labels" for word, at in counts
    )


auroc = results[results.metric == "auroc"]
best = auroc.loc[auroc.groupby("n_labels").value.idxmax()]
winners = [f"*{row.model}* with {row.n_labels:,}" for row in best.itertuples()]
say(f"""
    - **Does pre-training help?** Against scratch, the pre-trained model {standing("scratch")}.
    - **Does the graph help?** Against the same network without one, it {standing("pre-trained, no graph")}.
    - **Is it worth the trouble?** Against boosted trees, it {standing("boosted trees")}.

    The highest AUROC belongs to {", ".join(winners)} labels.
""")

# %% [markdown]
# Deaths are rare, and the AUROC can look good while most alerts are false.
# The area under the precision-recall curve is sterner: guessing scores the death rate, about 0.14.

# %% tags=["remove-input"]
laid_out("auprc")

# %% [markdown]
# Keep the limits in mind.
# Both sets come from the same source, so this says nothing about another hospital.
# Only stays that lasted 48 hours are included.
# There are a fifth as many patients to pre-train on as in the paper, and except in the `paper` profile the network is far smaller.
#
# ## How this goes wrong
#
# It is tempting to try one more learning rate, look at the test set again, and report the best.
# To see what that does, we invent twenty models that are *equally good*, and score them on a test set of this size.


# %%
def invented_aurocs(rng, n_models=20, n=4000):
    died = rng.random(n) < 0.14
    shared = 1.6 * died + rng.normal(size=n)  # what every model picks up
    scores = shared + 0.6 * rng.normal(size=(n_models, n))
    ranks = scores.argsort(1).argsort(1)[:, died]
    return (ranks.mean(1) - (died.sum() - 1) / 2) / (~died).sum()


rng = np.random.default_rng(seed)
tries = np.array([invented_aurocs(rng) for _ in range(50)])
flattery = (tries.max(1) - tries.mean(1)).mean()

# %% tags=["remove-input"]
say(f"""
    On average the best of twenty scores {flattery:.3f} above the rest, and none of that would survive on new patients.
    Of the {len(gains)} differences in the table of paired differences, {(gains.value.abs() < flattery).sum()} are smaller than this.
    That is why the network's sizes and learning rates were chosen without the test set.
""")

# %% [markdown]
# ## Summary
#
# - Write the plan, the rivals and the questions first, and open the test set once.
# - Count validation labels in the budget, and repeat the draw when labels are few.
# - Judge a new model by its paired difference from boosted trees, and each of its parts by leaving that part out.
# - A result on one data set is a reason to test on the next, and not yet a reason to use the model on a ward.
#
# ## Exercises
#
# **1.** Which model gains most from the fewest labels to the most? Guess from the figure, then compute it.

# %% tags=["hide-cell"]
curves = auroc.pivot(index="model", columns="n_labels", values="value")
(curves.iloc[:, -1] - curves.iloc[:, 0]).sort_values().to_frame("gain")

# %% [markdown]
# **2.** How much does picking the best of twenty flatter a model if the test set has only 400 patients?

# %% tags=["hide-cell"]
# The error of an AUROC falls as the square root of the number of patients.
tries = np.array([invented_aurocs(rng, n=400) for _ in range(50)])
round(float((tries.max(1) - tries.mean(1)).mean()), 3)

# %% [markdown]
# **3.** Pre-training reads no labels. Why not pre-train on the test set too?
#
# <details><summary>Solution</summary>
#
# The test set stands for next year's patients, whose records do not exist when the model is built.
# A network that has learned to restore their values knows them better than it will know any real new patient.
# `GraphModel` refuses to be tested on patients from its pre-training corpus.
#
# </details>
#
# **4.** Rerun the chapter with `-p n_labels [50,200,1000]`. Is that a second look at the test set?
#
# <details><summary>Solution</summary>
#
# Yes, but a harmless one if you report all six sizes.
# It does harm once you choose what to report, or change the model, because of what you saw.
# Set c, which the challenge also published, is the fresh test for a changed model: `-p test_set c`.
#
# </details>
#
# ## Further reading
#
# - Silva, Moody, Scott, Celi and Mark (2012), *Predicting in-hospital mortality of ICU patients: the PhysioNet/Computing in Cardiology Challenge 2012*, Computing in Cardiology 39, 245. Cite it if you use the data, and see PhysioNet for their licence.
# - Pellegrini, Navab and Kazi (2023), *Unsupervised pre-training of graph transformers on patient population graphs*, Medical Image Analysis, which also transfers the model between data sets.
