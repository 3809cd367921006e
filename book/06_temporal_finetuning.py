# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Does that predict stay and ventilation?
#
# It is the end of a patient's second day with COVID-19.
# Will they still need the bed in three days? In a week?
# Will they need one of the hospital's few ventilators?
#
# The last chapter left us with an encoder that turns a day into 64 numbers, and that has never seen an outcome.
# Now we
#
# - put a small *temporal head* on it, first by hand;
# - compare TransMED with the baselines on the paper's four tasks;
# - ask what the choice of head, the history and the look-ahead change.

# %% tags=["parameters"]
profile = "book"  # quick, book or paper
seed = 0  # controls every random draw
output_dir = "results/06_temporal_finetuning"  # where results are written
source = ""  # your OMOP export or database; empty simulates a hospital
schema = None  # the schema of the OMOP tables in a database
cohort = None  # a name or a YAML file; None: covid, or inpatient with a source
visit_concepts = None  # the visit concepts that count as a hospital stay
pretrain_cohort = (
    None  # the source cohort; None: srd, or inpatient with a source
)
pretrain_epochs = None  # passes over the source cohort; None suits the profile
mask_share = 0.4  # the share of a day's codes to hide; 0 hides one
history = 2  # days that a sample sees
lookahead_days = [3, 7]  # how far ahead to predict
head = "feedforward"  # feedforward, gru or attention
frozen = True  # false tunes the encoder along with the head
learning_rate = None  # of the head; None tries several
behrt = None  # train the slow BEHRT baseline now; None suits the profile

# %%
import numpy as np
import pandas as pd

import ehrbook as eb
from ehrbook import plots
from ehrbook.plots.scores import plot_intervals
from ehrbook.plots.transmed import plot_sweep
from ehrbook.publish import (
    TransferChapter,
    interval,
    quoted,
    recorded,
    say,
    show_source,
    verdict,
)
from ehrbook.publish.parameters import (
    choice,
    flag,
    number,
    optional,
    several,
    whole,
)

chapter = TransferChapter(
    globals(),
    history=whole(1, 30),
    lookahead_days=several(number(0.25, 90)),
    head=choice("feedforward", "gru", "attention"),
    frozen=flag,
    learning_rate=optional(number(1e-6, 0.1)),
    behrt=optional(flag),
)

# %%
transfer = chapter.transfer()
target, split = transfer.target, transfer.split
encoder = transfer.adapted_encoder(target.select(split.train))
tasks = [
    eb.make_samples(target, outcome, history, days).split(split)
    for outcome in ("stay", "ventilation")
    for days in lookahead_days
]

# %% [markdown]
# ## A head, by hand
#
# The encoder is *frozen*: its weights stay as pre-training left them.
# That protects what it learned from a few noisy labels.
# It also means that a day's vector never changes, so we encode each day once, however many samples and epochs use it.
#
# The simplest head lays the vectors of a sample's days side by side and fits a logistic regression.
# `samples.seen` says which days those are.


# %%
def day_vectors(samples):
    contexts = encoder.vocabulary.contexts(samples.windows)  # [days, V]
    vectors = encoder.encode(contexts)  # [days, 64]
    return vectors[samples.seen].reshape(len(samples), history * encoder.width)


# %%
from sklearn.linear_model import LogisticRegression

train, validation, test = tasks[0]
if eb.too_few_events(train.index) or not len(validation):
    say("There are too few events to fit a head.")
else:
    probe = LogisticRegression(C=0.01, max_iter=500)
    probe.fit(day_vectors(train), train.labels)
    score = probe.predict_proba(day_vectors(validation))[:, 1]
    auroc = eb.evaluate(validation.index.assign(score=score), ["auroc"]).iloc[0]
    say(
        f"Validation AUROC from the day vectors alone ({chapter.origin}): {interval(auroc)}."
    )

# %% [markdown]
# ## The real head
#
# Day vectors know which tests were *ordered*, but not their results, nor who the patient is.
# TransMED joins to each day's vector $e_t$ the day's mean lab values $v_t$, with a flag $m_t$ for each that was measured.
# It adds a learned vector for the number of days since admission, and puts the static features $s$ in a slot of their own:
#
# $$x_0 = s + P_0, \qquad x_t = [\,e_t;\ v_t;\ m_t\,] + P_{\text{day}(t)}, \qquad p = \sigma\big(f(x_0, x_1, \dots, x_H)\big).$$
#
# The function $f$ is a small feed-forward network by default, or a GRU, or two layers of attention.
# It is trained on the cross-entropy of the label, and stopped when the validation loss no longer falls.

# %% tags=["remove-input"]
from ehrbook.transmed.heads import TemporalHead

show_source(TemporalHead.forward)

# %% [markdown]
# ## The four tasks
#
# Beside chapter 4's two baselines we train a *GRU*, a recurrent network that reads the same days but learns its code embeddings from the labels alone.
# Each model gets the same inputs and the same number of tries.

# %%
tries = chapter.pick(quick=1, book=4, paper=4)
shared = {"tries": tries, "seed": seed}
models = {
    "logistic regression": eb.LogisticModel(
        penalties=(300, 3000, 30, 3)[:tries], seed=seed
    ),
    "boosted trees": eb.BoostedTrees(**shared),
    "GRU": eb.GRUModel(**shared),
    "TransMED": eb.TransMED(
        encoder=encoder,
        head=head,
        frozen=frozen,
        learning_rate=learning_rate,
        **shared,
    ),
}

# %%
board = chapter.scoreboard(chapter.dataset)
for parts in tasks:
    for name, model in models.items():
        chapter.score(board, name, model, parts)
    chapter.score_truth(board, parts)
board.table()

# %% [markdown]
# The figure draws the same table.
# Look first at the width of the intervals, and only then at the order of the points.
# The crosses are the paper's Table 2, from other patients: they show the scale, and are no target.

# %% tags=["remove-input"]
plots.show(
    plot_intervals(board.results, quoted.TABLE_2_AUROC),
    f"Test AUROC of each model on each task ({chapter.origin}).",
    alt="A panel for each task, with a point and an interval for each of four "
    "models, and crosses for the values that the paper reports.",
)
lines = []
for rival in list(models)[:-1]:
    gap = board.difference("TransMED", rival)
    words = verdict(
        gap, "TransMED is ahead", f"{rival} wins", "no winner can be named"
    )
    lines.append(
        f"- against {rival}: {interval(gap, 3, signed=True)}, so {words}."
    )
say(
    "Paired differences are sharper. TransMED's gain in AUROC, averaged over "
    "the tasks that have enough events, is\n\n" + "\n".join(lines)
)

# %% [markdown]
# The paper also reports F1.
# Its models did not all compute it in the same way, and a value near 0.5 for a rare outcome is what *macro* F1 gives a model that never alerts.
# So we show both kinds, at a threshold chosen on the validation patients.

# %% tags=["remove-input"]
f1 = {
    "binary F1": board.table("f1"),
    "macro F1": board.table("macro_f1"),
    "quoted F1": quoted.TABLE_2_F1.map("{:.2f}".format),
}
pd.concat(f1)[f1["binary F1"].columns].fillna("")

# %% [markdown]
# ### BEHRT
#
# The paper's fourth model, BEHRT, reads all the codes of the history as one long sequence.
# It is pre-trained on the same source cohort, and then *all* its weights are tuned, so nothing can be encoded once.
# We give it the lab values and statics too.
# It takes several times as long as everything else in this chapter together.


# %%
def against_behrt():
    pretrained = eb.pretrain_behrt(
        [transfer.source, target],
        held_out=split.held_out,
        history=history,
        epochs=chapter.pick(1, 3, 30),
        seed=seed,
    )
    model = eb.BEHRT(
        encoder=pretrained, epochs=chapter.pick(1, 100, 100), **shared
    )
    rows = []
    for parts in tasks[: chapter.pick(1, None, None)]:
        chapter.score(board, "BEHRT", model, parts)
        task = parts[0].task.name
        found = {
            name: board.estimate(name, task=task)
            for name in ("BEHRT", "TransMED")
        }
        found["TransMED minus BEHRT"] = board.difference(
            "TransMED", "BEHRT", task=task
        )
        rows += [
            {"task": task, "model": name, **row} for name, row in found.items()
        ]
    return pd.DataFrame(rows)


# %% tags=["remove-input"]
now = chapter.profile == "paper" if behrt is None else behrt
table = recorded(
    chapter,
    "behrt",
    against_behrt,
    rerun=now,
    seeds=[seed],
    command="papermill book/06_temporal_finetuning.ipynb out.ipynb -p behrt true",
)
board.save()
say(f"Test AUROC ({chapter.origin if now else 'synthetic'}):")
table["text"] = [interval(row, 3) for _, row in table.iterrows()]
table.pivot(index="model", columns="task", values="text").rename_axis(
    index=None, columns=None
)

# %% [markdown]
# ## Which head?
#
# This is a *choice*, so the validation patients make it and the test patients stay out of it.
# We try each head on the first task, the paper's way of reading a day (the CLS slot), and tuning the encoder along with the head.
# Lower loss is better.

# %%
variants = {
    "feed-forward head": {},
    "GRU head": {"head": "gru"},
    "attention head": {"head": "attention"},
    "day read at the CLS slot": {"pooling": "cls"},
    "encoder tuned too": {"frozen": False, "patience": 2},
}
rows = {}
for name, changes in variants.items():
    if not eb.too_few_events(train.index) and len(validation):
        epochs = chapter.pick(2, 100, 100)
        model = eb.TransMED(
            encoder=encoder, tries=1, epochs=epochs, seed=seed, **changes
        )
        model = chapter.fit(model, train, validation)
        auroc = eb.evaluate(model.predict(validation), ["auroc"]).iloc[0]
        rows[name] = {"loss": model.validation_loss, "AUROC": interval(auroc)}
pd.DataFrame(rows).T

# %% [markdown]
# ## How much history, how far ahead?
#
# The authors' code tries 1, 2, 4 and 8 days of history with 2, 3 and 7 days of look-ahead.
# We repeat that for the stay task.

# %%
sweep = chapter.scoreboard(chapter.dataset)
for days in chapter.pick([3], [2, 3, 7], [2, 3, 7]):
    for h in chapter.pick([1, 4], [1, 2, 4, 8], [1, 2, 4, 8]):
        parts = eb.make_samples(target, "stay", h, days).split(split)
        model = eb.TransMED(encoder=encoder, tries=1, seed=seed)
        chapter.score(sweep, "TransMED", model, parts, task=f"{h} {days}")
        chapter.score_truth(sweep, parts, task=f"{h} {days}")

# %% tags=["remove-input"]
rows = sweep.results.query("metric == 'auroc'")
rows[["history", "days"]] = rows.task.str.split(expand=True).astype(int)
grids = {
    name: part.pivot(index="history", columns="days", values="value")
    for name, part in rows.groupby("model")
}
if grids["TransMED"].isna().all(axis=None):
    say("There are too few events for this sweep.")
else:
    plots.show(
        plot_sweep(grids["TransMED"], grids.get("true risk")),
        f"TransMED on the stay task, by history and look-ahead ({chapter.origin}).",
        alt="Test AUROC against days of history, a line for each look-ahead.",
    )

# %% [markdown]
# ## How this goes wrong
#
# It is tempting to read that figure as the value of a longer history.
# But a sample with eight days of history exists only for a patient who has stayed eight days.
# Each point is scored on *different patients*, which is why even the true risk, which uses no history at all, can move.
# To isolate the history, score both models at the same moments.

# %%
short, long = (eb.make_samples(target, "stay", h, 3) for h in (1, 4))
same_moments = short.take(np.flatnonzero(short.windows_elapsed >= 4))
fair = chapter.scoreboard(chapter.dataset)
for name, samples in [("1 day", same_moments), ("4 days", long)]:
    model = eb.TransMED(encoder=encoder, tries=1, seed=seed)
    n_labels = len(split.train) + len(split.validation)
    chapter.score(fair, name, model, samples.split(split), n_labels=n_labels)

# %% tags=["remove-input"]
gap = fair.difference("4 days", "1 day")
say(f"""
    At the same moments, four days of history in place of one change the AUROC by: {interval(gap, 3, signed=True)}.
    {verdict(gap, "The older days do help.", "The older days do harm: they bring more weights to fit than news.", "These patients give no sign that the older days help.")}
""")

# %% [markdown]
# ## Summary
#
# - A frozen encoder turns each day into a vector once. Only a small head learns from the labels.
# - Compare models by paired differences, with equal inputs and equal tries.
# - Ventilation is rare, so a few dozen patients decide its scores and its intervals are wide.
# - Changing the history changes who is scored. Compare at the same moments.
# - Synthetic results show how a method behaves, and say nothing about real patients.
#
# ## Exercises
#
# **1.** How many times would each day be encoded in 30 epochs, if we encoded it anew for every sample?

# %% tags=["hide-cell"]
# Once for each sample that sees it, in each epoch.
round(30 * train.seen.size / max(len(train.windows), 1))

# %% [markdown]
# **2.** The label "not in hospital in three days" includes death. For how many training patients is that the reason?

# %% tags=["hide-cell"]
# A bed manager may not mind, but a "short stay" must never be read as recovery.
died = target.stays.died.to_numpy()[train.stay]
reason = train.index[died & (train.labels == 0)]
print(chapter.count(reason.patient_id.nunique()))

# %% [markdown]
# **3.** Rerun the chapter with `papermill book/06_temporal_finetuning.ipynb out.ipynb -p seed 1`. Which will move more: the AUROCs, or the paired differences?
#
# <details><summary>Solution</summary>
#
# Expect the AUROCs to move more, above all for ventilation.
# A new seed brings new test patients, who are easier or harder for *every* model, and that shared luck cancels in a paired difference.
#
# </details>
#
# ## Further reading
#
# - Agarwal and others (2022), Table 2.
# - Li and others (2020) introduce BEHRT.
# - The [bibliography](bibliography.md) has full references.
